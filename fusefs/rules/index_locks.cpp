#include "fusefs/rules/index_locks.h"

namespace ixfs {
namespace {

// `file` has the name, or is null.
bool has_data_file(const Inode& folder, const std::string& name, const Inode* file) {
  if (file != nullptr && (!file->content || file->links.size() != 1)) return false;
  return is_data_file(name, traits_of(folder, name, file), file);
}

}  // namespace

StoreLock IndexLocks::for_name(const Inode& folder, const std::string& name) {
  return volume_.store().names().lock(folder.stripe, [&]() WITH_STORE_MUTEX {
    return is_calm(folder) && has_data_file(folder, name, folder.child(name).get());
  });
}

StoreLock IndexLocks::for_file(const Inode& file) {
  const Stripe stripe = file.stripe;
  return volume_.store().names().lock(stripe, [&]() WITH_STORE_MUTEX {
    // It may have been moved before the stripe was ours.
    return file.stripe == stripe && file.content && file.links.size() == 1 && is_calm(*file.parent()) &&
           has_data_file(*file.parent(), file.links.front().name, &file);
  });
}

// Otherwise a call may have to make the folder an index or no index, end a fenced session, tell of a loss, or
// change a reader's view or what a bounded cache keeps.
bool IndexLocks::is_calm(const Inode& folder) const {
  if (folder.index() == nullptr || !folder.index()->committed || is_local(folder.number)) return false;
  return !volume_.replica() && writers_.sessions().fenced().empty() &&
         !volume_.unsaved_changes().any_lost() && read_views_.empty() && !volume_.store().cache().partial();
}

}  // namespace ixfs
