// The part of Volume that says who may change what.
#include "cache/text.h"
#include "fusefs/rules/volume.h"

namespace ixfs {
namespace {

using Kind = Standing::Kind;

std::string fenced(const Writer& writer) { return "the writer is fenced, since " + writer.cause; }

std::string held_by(const Writer& writer) {
  return fmt::format("the index's lock is held by {} ({})", writer.process.pid,
                     printable(writer.process.command));
}

}  // namespace

const char* Volume::why_read_only() const {
  if (replica()) return "this node is a replica";
  return store.stopped() ? "this node is ceasing to be the primary" : "this node's lease has run out";
}

Status Volume::reach(const Caller& caller, const Inode& folder) {
  if (!folder.folder) return fail(ENOTDIR);
  if (folder.superseded || (!views.empty() && views.hides(process_of(caller), folder))) return fail(ESTALE);
  return {};
}

Result<Standing> Volume::standing_in(const Act& act) {
  TRY(reach(act.caller, act.folder));
  if (act.name.size() > kMaxNameBytes) return fail(ENAMETOOLONG);
  if (!valid_name(act.name)) return fail(EINVAL);
  if (views.is_ghost(act.folder)) return fail(ESTALE);
  if (!act.folder.linked()) return fail(ENOENT);
  if (!store.writable()) {
    const Standing standing = writers.standing(folder_id(act.folder), act.caller.thread);
    if (standing.fenced()) return refuse(act, ESTALE, fenced(*standing.writer));
    return refuse(act, EROFS, why_read_only());
  }
  if (is_local(act.folder.number) || (act.folder.is_root() && act.name == kControlFolder)) {
    return refuse(act, EROFS, "pins are changed with ixfs pin and ixfs unpin");
  }
  if (act.folder.index() == nullptr) return Standing{Kind::bystander, nullptr};
  return writers.standing(folder_id(act.folder), act.caller.thread);
}

Result<Standing> Volume::may_add(const Act& act, Traits traits) {
  Standing standing = TRY(standing_in(act));
  if (standing.fenced()) return refuse(act, ESTALE, fenced(*standing.writer));
  if (standing.kind == Kind::rival && traits.claimed) return refuse(act, EBUSY, held_by(*standing.writer));
  return standing;
}

Result<Standing> Volume::standing_to_remove(const Act& act) {
  Standing standing = TRY(standing_in(act));
  if (standing.fenced() && standing.writer->fence == Writer::Fence::all) {
    return refuse(act, ESTALE, fenced(*standing.writer));
  }
  const InodeRef file = act.folder.child(act.name);
  if (file && late_deletes.distrusts(path_of(act.folder), act.caller.thread, act.name, file->needed) &&
      traits_of(act.folder, act.name).claimed &&
      (standing.kind == Kind::rival || store.ledger().published().find({act.folder.number, act.name}))) {
    return refuse(act, ESTALE, "this process was fenced, and has not committed since it gave the file up");
  }
  return standing;
}

Result<Standing> Volume::may_remove(const Act& act) {
  Result<Standing> standing = standing_to_remove(act);
  if (standing || act.folder.index() == nullptr || !valid_name(act.name)) return standing;
  // A replica refuses everyone, but only a process that has lost its lock there is a suspect.
  const std::string index = path_of(act.folder);
  if (standing.error().code == ESTALE || !replica() || writers.was_ousted_at(index, act.caller.thread))
    late_deletes.refused(index, act.caller.thread, act.name);
  return standing;
}

Status Volume::may_change(const Caller& caller, const Inode& inode) {
  if (views.is_ghost(inode) || (inode.superseded && !replica())) return fail(ESTALE);
  const bool lock_file_on_replica = is_local(inode.number) && inode.transient;
  if (lock_file_on_replica) return {};
  if (!store.writable() && inode.linked() && !inode.is_root() &&
      writers.standing(folder_id(*inode.parent()), caller.thread).fenced()) {
    return fail(ESTALE);
  }
  if (!store.writable() || is_local(inode.number)) return fail(EROFS);
  return inode.links.empty() ? Status() : reach(caller, inode.folder ? inode : *inode.parent());
}

bool Volume::refuses_writes(const Inode& file) {
  return file.sealed && (file.links.empty() || std::ranges::any_of(file.links, [](const Link& link) {
                           return traits_of(*link.folder, link.name).write_once;
                         }));
}

Status Volume::may_write(const Caller& caller, const Inode& inode, const Handle* handle) {
  if (handle != nullptr && handle->writer && handle->writer->fence != Writer::Fence::none) {
    if (inode.links.empty()) return fail(ESTALE);
    return refuse({caller, "write", *inode.parent(), inode.links.front().name}, ESTALE,
                  fenced(*handle->writer));
  }
  if (handle != nullptr && handle->tenure && handle->tenure != store.tenure())
    return fail(ESTALE, "the file was opened in an earlier time as the primary");
  if (handle != nullptr && !handle->tenure && !is_local(inode.number)) return fail(EROFS);
  if (inode.postponed && !replica()) return fail(EBUSY, "readers still hold the database at an older commit");
  if (refuses_writes(inode)) {
    if (inode.links.empty()) return fail(EPERM);
    return refuse({caller, "write", *inode.parent(), inode.links.front().name}, EPERM,
                  "it is a published write-once file");
  }
  if (handle == nullptr || !store.writable()) TRY(may_change(caller, inode));
  // The kernel writes a mapping's pages back in nobody's name.
  const Caller author{handle != nullptr && caller.thread == 0 ? handle->opener.pid : caller.thread};
  for (const auto& [folder, name] : inode.links) {
    if (folder->index() == nullptr) continue;
    if (handle != nullptr && handle->writer && handle->writer == writers.holder(folder_id(*folder))) continue;
    if (const Traits traits = traits_of(*folder, name); traits.claimed) {
      TRY(may_add({author, "write", *folder, name}, traits));
    }
  }
  return {};
}

}  // namespace ixfs
