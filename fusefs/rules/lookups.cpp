#include "fusefs/rules/lookups.h"

#include "fusefs/rules/permissions.h"

namespace ixfs {
namespace {

constexpr Duration kToCheckDelete = std::chrono::seconds(1);

Lookups::Listing listing_of(const Inode& folder) {
  Lookups::Listing listing;
  listing.reserve(folder.folder->size() + 2);
  listing.push_back({".", folder.visible_number(), S_IFDIR});
  listing.push_back(
      {"..", (folder.parent() != nullptr ? *folder.parent() : folder).visible_number(), S_IFDIR});
  for (const auto& [name, inode] : folder.folder->awake())
    listing.push_back({name, inode->visible_number(), inode->attributes.mode & S_IFMT});
  for (const Sleeper& file : folder.folder->asleep())
    listing.push_back(
        {file.record->key.name, visible_number_of(file.record->number, file.generation), S_IFREG});
  if (!folder.folder->asleep().empty())
    std::ranges::sort(listing.begin() + 2, listing.end(), {}, &Lookups::Listed::name);
  return listing;
}

// For a folder in a pin or a snapshot, whose top is two levels under .ixfs.
std::string path_of_original(const Inode& copy) {
  std::string path;
  const Inode* top = &copy;
  for (; top->parent()->parent()->number != InodeNumber::first_local; top = top->parent())
    path.insert(0, '/' + top->links.front().name);
  const Shared<Extras>& extras = top->attributes.extras;
  path.insert(0, extras && !extras->pinned_path.empty() ? extras->pinned_path : ".");
  return path.starts_with("./") ? path.substr(2) : path;
}

}  // namespace

Result<Entry> Lookups::lookup(const Caller& caller, const InodeRef& folder, const std::string& name) {
  if (name.size() > kMaxNameBytes) return fail(ENAMETOOLONG);
  StoreLock lock = index_locks_.for_name(*folder, name);
  TRY(check_current(*folder));
  if (is_local(folder->number)) {
    TRY(snapshot_folders_.prepare(*folder, name));
    if (const InodeRef copy = folder->child(name); copy && !may_enter_copy(caller, *copy))
      return fail(EACCES);
  }
  if (const InodeRef empty = wal_readers_.find(lock, *folder, name)) return volume_.entry(empty);
  if (const InodeRef live = find_live(caller, *folder, name)) return volume_.entry(live);

  // A name that is only shown must not keep anyone from making a real one. On a replica nobody can.
  const Key key{folder->number, name};
  Intent intent = Intent::read;
  if (!volume_.replica() &&
      (volume_.store().retired().find(key) != nullptr || find_stand_in(caller, *folder, name))) {
    intent = lock.unlocked([&] { return volume_.processes().intent_of(caller.thread); });
    if (const InodeRef live = find_live(caller, *folder, name)) return volume_.entry(live);
  }
  if (const Retired::Name* retired = volume_.store().retired().find(key)) {
    if (!shows(*retired, caller, *folder, intent)) return fail(ENOENT);
    return volume_.entry(retired->inode);
  }
  const InodeRef stand_in = find_stand_in(caller, *folder, name);
  // A mkdir that passes through the stand-in of a folder further up makes that one real instead.
  if (!stand_in || (intent == Intent::make_folder && writers_.stand_ins().ancestry(*stand_in).empty()))
    return fail(ENOENT);
  return volume_.entry(stand_in);
}

InodeRef Lookups::find_live(const Caller& caller, const Inode& folder, const std::string& name) {
  if (folder.is_root() && name == kControlFolder) return volume_.tree().control_folder();
  InodeRef found = read_views_.find(caller.thread, folder, name);
  if (!found) found = folder.child(name);
  if (found && volume_.replica() && traits_of(folder, name).commit) {
    read_views_.take(caller.thread, folder, *found, volume_.store().catalog().header().position,
                     volume_.store().clock().now());
  }
  return found;
}

InodeRef Lookups::find_stand_in(const Caller& caller, const Inode& folder, const std::string& name) {
  const StandIns& stand_ins = writers_.stand_ins();
  return stand_ins.empty() ? nullptr : stand_ins.find(volume_.process_of(caller), folder, name);
}

// A retired name is a courtesy to readers.
bool Lookups::shows(const Retired::Name& retired, const Caller& caller, const Inode& folder, Intent intent) {
  const Retired::Deleter& deleter = retired.deleter;
  if (intent == Intent::read) return true;
  if (intent == Intent::inspect) {
    // Some programs check that a delete has worked. A commit file that is kept for its writer comes back.
    const Instant deleted_at = retired.until - volume_.indexes().grace();
    return caller.thread != deleter.thread ||
           (retired.kept && volume_.store().clock().now() - deleted_at >= kToCheckDelete);
  }
  if (intent != Intent::unknown) return false;

  // Then whoever may be the writer does without, since it may be about to create the name.
  const Actor actor = writers_.actor(folder, caller);
  const pid_t process = volume_.process_of(caller);
  if (process != 0) return !actor.is_writer() && process != deleter.process;
  return actor.role == Actor::Role::rival || caller.uid != deleter.user.value_or(caller.uid);
}

// A folder in a pin or a snapshot has the mode that its original had. Since then the original may have been
// closed, or if it has gone, whatever has taken its path.
bool Lookups::may_enter_copy(const Caller& caller, const Inode& folder) const {
  const Permissions permissions(volume_.processes(), caller);
  if (permissions.is_operator()) return true;
  const RecordRef pinned = volume_.store().catalog().local().folder(folder.number);
  const InodeNumber number = pinned ? pinned->pinned_from : snapshot_folders_.original_of(folder);
  if (number == InodeNumber::none) return true;
  const Inode* original = volume_.tree().folder(number);
  return permissions.passes(
      gates_of(original != nullptr ? *original : *volume_.tree().nearest(path_of_original(folder))), X_OK);
}

Result<Lookups::Listing> Lookups::open_folder(const InodeRef& folder) {
  const StoreLock lock = volume_.store().lock();
  TRY(check_current(*folder));
  return volume_.replica() && folder->index() != nullptr ? listing_of(*folder) : Listing();
}

Result<Lookups::Listing> Lookups::list(const Caller& caller, const InodeRef& folder) {
  const StoreLock lock = volume_.store().lock();
  TRY(check_current(*folder));
  read_views_.drop(caller.thread);
  TRY(snapshot_folders_.prepare(*folder));
  Listing listing = listing_of(*folder);
  if (!snapshot_folders_.is_top(*folder)) return listing;
  listing.resize(2);
  for (std::string& name : snapshot_folders_.names())
    listing.push_back({std::move(name), folder->visible_number(), S_IFDIR});
  return listing;
}

}  // namespace ixfs
