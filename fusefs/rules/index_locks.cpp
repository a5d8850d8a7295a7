#include "fusefs/rules/index_locks.h"

namespace ixfs {

StoreLock IndexLocks::for_name(const Inode& folder, const std::string& name) {
  return volume_.store().names().lock(folder.stripe, [&]() WITH_STORE_MUTEX {
    return folder.index() != nullptr && stripe_suffices(folder, name, folder.child(name).get());
  });
}

StoreLock IndexLocks::for_file(const Inode& file) {
  const Stripe stripe = file.stripe;
  return volume_.store().names().lock(stripe, [&]() WITH_STORE_MUTEX {
    // It may have been moved before the stripe was ours.
    return file.stripe == stripe && file.content && file.links.size() == 1 &&
           file.parent()->stripe == stripe && stripe_suffices(*file.parent(), file.links.front().name, &file);
  });
}

bool IndexLocks::stripe_suffices(const Inode& folder, const std::string& name, const Inode* file) const {
  if (folder.index() == nullptr || !folder.index()->committed || is_local(folder.number) || !is_calm())
    return false;
  if (file != nullptr && (!file->content || file->stripe != folder.stripe || file->links.size() != 1))
    return false;
  return is_data_file(traits_of(folder, name, file), file);
}

// Otherwise any call may have to end a fenced session, tell of a loss, or change a reader's view or what a
// bounded cache keeps.
bool IndexLocks::is_calm() const {
  return !volume_.replica() && writers_.sessions().fenced().empty() &&
         !volume_.unsaved_changes().any_lost() && read_views_.empty() && !volume_.store().cache().partial();
}

}  // namespace ixfs
