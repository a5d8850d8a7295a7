#include "fusefs/rules/change.h"

namespace ixfs {

Change Change::of_name(Kind kind, const Caller& caller, Inode& folder, const std::string& name) {
  if (!folder.folder) return {kind, caller, folder.shared_from_this(), name};
  InodeRef file = folder.child(name);
  const Traits traits = traits_of(folder, name, file.get());
  return {kind, caller, folder.shared_from_this(), name, traits, std::move(file)};
}

Change Change::of_file(Kind kind, const Caller& caller, const InodeRef& file, const Handle* handle) {
  Change change{.kind = kind, .caller = caller, .file = file, .handle = handle};
  // The kernel writes a mapping's pages back in nobody's name.
  if (handle != nullptr && caller.thread == 0) change.caller.thread = handle->opener.pid;
  if (file->links.empty()) return change;
  change.folder = file->parent()->shared_from_this();
  change.name = file->links.front().name;
  change.traits = traits_of(*change.folder, change.name, file.get());
  return change;
}

std::string_view Change::action() const {
  switch (kind) {
    case Kind::create: return "create";
    case Kind::make_folder: return "mkdir";
    case Kind::link: return "link";
    case Kind::rename_to: return "rename to";
    case Kind::commit: return "commit";
    case Kind::unlink: return "unlink";
    case Kind::remove_folder: return "rmdir";
    case Kind::rename_from: return "rename from";
    case Kind::open_to_write:
    case Kind::write: return "write";
    case Kind::start_afresh:
    case Kind::truncate: return "truncate";
    case Kind::set_attributes: return "setattr";
    case Kind::sync: return "fsync";
    case Kind::close: return "close";
    case Kind::lock: return "lock";
    case Kind::unlock: break;
  }
  return "unlock";
}

}  // namespace ixfs
