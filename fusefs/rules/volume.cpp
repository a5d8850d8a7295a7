#include "fusefs/rules/volume.h"

#include <filesystem>

#include "cache/log.h"
#include "cache/text.h"

namespace ixfs {
namespace {

using Kind = Standing::Kind;

constexpr Duration kLong = std::chrono::hours(24);
constexpr Duration kBrief = std::chrono::seconds(1);
constexpr off_t kBlockBytes = 4096;
constexpr off_t kSectorBytes = 512;

struct stat stat_of(const Inode& inode) {
  const Attributes& attributes = inode.attributes;
  struct stat stat{};
  stat.st_ino = inode.visible_number();
  stat.st_mode = attributes.mode;
  stat.st_nlink = inode.folder && inode.linked() ? 2 + inode.folder->subfolders : inode.links.size();
  stat.st_uid = attributes.uid;
  stat.st_gid = attributes.gid;
  stat.st_rdev = attributes.device;
  stat.st_blksize = kBlockBytes;
  stat.st_atim = to_timespec(attributes.accessed);
  stat.st_mtim = to_timespec(attributes.modified);
  stat.st_ctim = to_timespec(attributes.changed);
  off_t stored = 0;
  if (inode.content) {
    stat.st_size = static_cast<off_t>(inode.content->size());
    stored = std::min(stat.st_size, static_cast<off_t>(inode.content->stored_bytes()));
  } else if (inode.folder) {
    stat.st_size = stored = kBlockBytes;
  } else if (S_ISLNK(attributes.mode)) {
    stat.st_size = static_cast<off_t>(attributes.extras->target.size());
  }
  stat.st_blocks = (stored + kBlockBytes - 1) / kBlockBytes * (kBlockBytes / kSectorBytes);
  return stat;
}

}  // namespace

Entry Volume::entry(const InodeRef& inode, const Inode* folder, const std::string& name) {
  std::ignore = tree.refresh(*inode);  // At worst the size is the last one known.
  Entry entry{inode, stat_of(*inode)};
  if (views.is_ghost(*inode)) entry.stat.st_nlink = 2;
  if (is_local(inode->number)) return entry;

  if (!replica()) {
    // Every change comes through the kernel, which therefore knows, except that a write clears set-id bits.
    entry.name_lasts = inode->linked() ? kLong : Duration();
    entry.stat_lasts = (inode->attributes.mode & (S_ISUID | S_ISGID)) != 0 ? Duration() : kLong;
    if (folder != nullptr && !views.empty() && views.is_private(*folder, name)) entry.name_lasts = {};
  } else if (inode->folder || traits_of(*inode).write_once) {
    entry.name_lasts = kLong;
    entry.stat_lasts = kBrief;
  }
  return entry;
}

void Volume::stamp(Inode& folder, Traits traits) {
  folder.attributes.modified = folder.attributes.changed = store.clock().wall();
  // An engine's files come and go all the time. Its folder's times travel with each commit.
  if (traits.plain()) tree.touch(folder);
}

void Volume::note_author(const Caller& caller, Inode& index, bool from_elsewhere) {
  const auto [kind, writer] = writers.standing(folder_id(index), caller.thread);
  if (kind == Kind::bystander || (kind == Kind::last_committer && from_elsewhere)) indexes.note_copy(index);
  if (kind == Kind::holder)
    (writer->process.pid == process_of(caller) ? writer->wrote : writer->child_wrote) = true;
}

void Volume::lock_ended(Inode& index, const Writer& writer) {
  if (index.index() == nullptr) return;
  // A lock may be taken just to copy an index in, as with flock(1) and cp. An engine that was killed halfway
  // through its commit file has synced others first.
  const bool synced = std::ranges::any_of(index.folder->awake(), [&](const auto& entry) {
    return entry.second->wanted && traits_of(index, entry.first).claimed;
  });
  const bool copied = (writer.child_wrote || (writer.wrote && !index.index()->committed && !synced)) &&
                      Indexes::has_commit_file(index);
  if (copied && writer.fence == Writer::Fence::none) indexes.note_copy(index);
  Indexes::abandon_commit(index);
  store.retired().stop_keeping(index.number);
  if (!writers.holder(folder_id(index)) && !writers.has_ousted(folder_id(index)))
    indexes.forget_if_empty(index);
}

void Volume::added(const Act& act, Inode& folder, Inode& inode, bool from_elsewhere) {
  store.retired().end(Key{folder.number, act.name});
  const Traits traits = traits_of(folder, act.name);
  stamp(folder, traits);
  note(act);

  if (const Index* index = folder.index(); index != nullptr && (traits.claimed || index->copy_due)) {
    note_author(act.caller, folder, from_elsewhere);
  }
  // A link that is turned to a fresh copy must not reach the replicas before the copy does.
  if (S_ISLNK(inode.attributes.mode)) {
    const std::filesystem::path target = inode.attributes.extras->target;
    const std::string last = (target.has_filename() ? target : target.parent_path()).filename();
    indexes.hurry_copies([&](const Inode& copy) {
      const Inode* at = &copy;
      while (!at->is_root() && at->links.front().name != last) at = at->parent();
      return !at->is_root();
    });
  }
}

void Volume::removed(const Act& act, Inode& folder, const InodeRef& inode, Traits traits,
                     const Standing& standing) {
  stamp(folder, traits);
  if (folder.index() == nullptr) return note(act);

  const bool by_writer = standing.is_writer();
  const auto removal =
      indexes.removed(folder, act.name, inode, traits, {by_writer, standing.kind == Kind::holder});
  const Process by = processes.of_thread(act.caller.thread);
  std::string remark;
  if (removal == Indexes::Removal::lost) {
    remark = by_writer ? "a file that the last commit needs"
                       : "a committed file, taken by someone other than the writer";
  }
  if (removal == Indexes::Removal::dropped) remark = "the last commit file, so the index is gone";
  if (removal == Indexes::Removal::lost && folder.index()->lost.size() == 1) {
    log::warning("{} ({}) took the committed file {} from under its index", by.pid, printable(by.command),
                 printable(path_of(folder, act.name)));
  }
  if (traits.writer_lock && writers.holder(folder_id(folder)))
    remark = "the lock file; its lock is still held";
  note(act, remark);

  const WriterRef writer = writers.holder(folder_id(folder));
  if (!writer && !writers.has_ousted(folder_id(folder))) indexes.forget_if_empty(folder);
  if (!writer) return;
  writer->lock_file_gone = writer->lock_file_gone || traits.writer_lock;
  writer->index_dropped = writer->index_dropped || removal == Indexes::Removal::dropped;
  // A writer may clear its own index to rebuild it. One that deletes its lock file too is removing the
  // folder.
  // Its next commit would also miss an uncommitted file, unless it has yet to sync that and will find it
  // gone.
  const bool missed = traits.claimed && (inode->synced || !folder.index()->info.profile->syncs_to_commit);
  const bool robbed = !by_writer && (missed || removal != Indexes::Removal::harmless);
  if (robbed || (writer->index_dropped && writer->lock_file_gone)) {
    writer->raise(Writer::Fence::but_deletes,
                  fmt::format("{} ({}) deleted {}", by.pid, printable(by.command), printable(act.name)));
  }
}

void Volume::written(const Caller& caller, Inode& file) {
  file.attributes.modified = file.attributes.changed = store.clock().wall();
  file.sealed = false;
  if (caller.uid != 0) file.attributes.mode = without_set_id(file.attributes.mode);
  bool only_claimed = true;
  for (const auto& [folder, name] : file.links) {
    const bool claimed = folder->index() != nullptr && traits_of(*folder, name).claimed;
    if (claimed) note_author(caller, *folder, false);
    only_claimed = only_claimed && claimed;
  }
  // Each cut would freeze the blocks that an engine keeps rewriting, and its commit would then carry them
  // all.
  file.deferred = only_claimed;
  if (!file.deferred) tree.touch(file);
}

void Volume::evict_writers(const Act& act, const Inode& folder) {
  const auto index_within = [&](std::uint64_t number) -> const Inode* {
    const Inode* index = tree.folder(InodeNumber{number});
    return index != nullptr && index->within(folder) ? index : nullptr;
  };
  const Process by = processes.of_thread(act.caller.thread);
  for (const WriterRef& writer : writers.all()) {
    const Inode* index = index_within(raw(writer->folder));
    if (index == nullptr) continue;
    const std::string cause = fmt::format("{} ({}) took its folder away", by.pid, printable(by.command));
    writer->raise(Writer::Fence::all, cause);
    views.add(writer, *index);
    note(act,
         fmt::format("fences the writer of {}, pid {}", printable(path_of(*index)), writer->process.pid));
    log::warning("the writer of {} is fenced: {}", printable(path_of(*index)), cause);
  }
  locks.cancel([&](LockKey key, const auto&) { return key.writer && index_within(key.id) != nullptr; },
               LockTable::Outcome::withdrawn);
}

void Volume::await_idle(Store::Lock& lock, const Inode& folder) {
  while (folder.index() != nullptr && folder.index()->busy) {
    kernel.step_aside();
    store.await_cut(lock);
  }
}

void Volume::note(const Act& act, std::string remark) {
  trace.add(act.folder.number, {store.clock().wall(), processes.of_thread(act.caller.thread), act.action,
                                act.name, std::move(remark)});
}

Failure Volume::refuse(const Act& act, int code, const std::string& why) {
  note(act, "refused: " + why);
  return fail(code, "{} {}: {}", act.action, printable(path_of(act.folder, act.name)), why);
}

}  // namespace ixfs
