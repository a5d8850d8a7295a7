#include "fusefs/rules/names.h"

#include "fusefs/rules/commits.h"

namespace ixfs {
namespace {

constexpr std::size_t kMaxLinks = 65'000;

Attributes attributes_for(const Caller& caller, const Inode& folder, const Names::NewInode& what,
                          WallTime now) {
  Attributes attributes{what.mode, caller.uid, caller.gid, what.device, now, now, now};
  if ((folder.attributes.mode & S_ISGID) != 0) {
    attributes.gid = folder.attributes.gid;
    if (S_ISDIR(what.mode)) attributes.mode |= S_ISGID;
  }
  if (S_ISLNK(what.mode)) attributes.extras = Shared(Extras{what.target, {}});
  return attributes;
}

Traits traits_for(const Inode& folder, const std::string& name, mode_t mode) {
  return S_ISREG(mode) ? traits_of(folder, name) : Traits{};
}

}  // namespace

Result<Entry> Names::lookup(const Caller& caller, const InodeRef& folder, const std::string& name) {
  if (name.size() > kMaxNameBytes) return fail(ENAMETOOLONG);
  const Store::Lock lock = volume_.store.lock();
  TRY(volume_.reach(caller, *folder));
  InodeRef found;
  if (!volume_.views.empty()) found = volume_.views.ghost(volume_.process_of(caller), *folder, name);
  if (!found) found = volume_.snapshots.find(caller.thread, *folder, name);
  if (!found) found = folder->child(name);
  if (found && volume_.replica() && traits_of(*folder, name).commit) {
    volume_.snapshots.take(caller.thread, *folder, *found, volume_.store.ledger().header().position,
                           volume_.store.clock().now());
  }
  if (!found) found = volume_.store.retired().find({folder->number, name});
  if (!found && folder->is_root() && name == kControlFolder) found = volume_.tree.control_folder();
  if (!found) return fail(ENOENT);

  Entry entry = volume_.entry(found, folder.get(), name);
  if (!volume_.replica() && folder->child(name) != found) entry.name_lasts = {};
  return entry;
}

Names::Listing Names::listing_of(const Inode& folder) {
  Listing listing;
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
    std::ranges::sort(listing.begin() + 2, listing.end(), {}, &Listed::name);
  return listing;
}

Result<Names::Listing> Names::open_folder(const Caller& caller, const InodeRef& folder) {
  const Store::Lock lock = volume_.store.lock();
  TRY(volume_.reach(caller, *folder));
  return volume_.replica() && folder->index() != nullptr ? listing_of(*folder) : Listing();
}

Result<Names::Listing> Names::list(const Caller& caller, const InodeRef& folder) {
  const Store::Lock lock = volume_.store.lock();
  TRY(volume_.reach(caller, *folder));
  volume_.snapshots.drop(caller.thread);
  return listing_of(*folder);
}

Result<Entry> Names::make(const Caller& caller, const InodeRef& folder, const std::string& name,
                          const NewInode& what) {
  const Store::Lock lock = volume_.store.lock();
  const InodeRef inode = TRY(make_locked(caller, *folder, name, what));
  return volume_.entry(inode, folder.get(), name);
}

Result<InodeRef> Names::make_locked(const Caller& caller, Inode& folder, const std::string& name,
                                    const NewInode& what) {
  if (S_ISLNK(what.mode) && (what.target.empty() || what.target.size() > kMaxTargetBytes)) {
    return fail(what.target.empty() ? ENOENT : ENAMETOOLONG);
  }
  TRY(volume_.reach(caller, folder));
  if (folder.child(name)) return fail(EEXIST);
  const Attributes attributes = attributes_for(caller, folder, what, volume_.store.clock().wall());
  const Volume::Act act{caller, S_ISDIR(what.mode) ? "mkdir" : "create", folder, name};
  if (!volume_.views.empty()) {
    if (volume_.views.ghost(volume_.process_of(caller), folder, name)) return fail(ESTALE);
    if (volume_.views.is_ghost(folder)) TRY(revive_ancestors(folder));
  }
  if (const Traits traits = traits_for(folder, name, what.mode);
      volume_.replica() && (traits.writer_lock || traits.reader_lock)) {
    return make_lock_file(folder, name, attributes);
  }
  TRY(volume_.may_add(act, traits_for(folder, name, what.mode)));

  InodeRef inode = volume_.tree.make(volume_.tree.next_number(), attributes);
  if (inode->content) {
    volume_.indexes.recognise(folder, name);
    recognise_database(volume_, folder, name);
    inode->transient = traits_of(folder, name).write_once;
    if (inode->transient) inode->content->make_draft();
  }
  volume_.tree.link(folder, name, inode);
  volume_.added(act, folder, *inode, false);
  return inode;
}

// A process that has lost one index may well make another under the same ancestors, which only it still sees.
// They are made real, and ESTALE has the kernel find them.
Status Names::revive_ancestors(const Inode& ghost) {
  InodeRef folder = volume_.tree.root();
  for (const auto& [name, attributes] : volume_.views.ancestry(ghost)) {
    if (!folder->child(name)) {
      volume_.tree.link(*folder, name, volume_.tree.make(volume_.tree.next_number(), attributes));
      volume_.store.kernel().forget_attributes(*folder);
    }
    folder = folder->child(name);
    if (!folder->folder) return fail(ENOTDIR);
  }
  return fail(ESTALE);
}

// Some engines' readers make a lock file. On a replica it lives in memory.
InodeRef Names::make_lock_file(Inode& folder, const std::string& name, const Attributes& attributes) {
  InodeRef inode = volume_.tree.make(volume_.tree.next_local_number(), attributes);
  inode->transient = true;
  volume_.tree.attach(folder, name, inode);
  return inode;
}

Result<Entry> Names::link(const Caller& caller, const InodeRef& inode, const InodeRef& folder,
                          const std::string& name) {
  const Store::Lock lock = volume_.store.lock();
  const Volume::Act act{caller, "link", *folder, name};
  TRY(volume_.may_add(act, traits_for(*folder, name, inode->attributes.mode)));
  if (inode->folder) return fail(EPERM);
  if (is_local(inode->number)) return fail(EXDEV);
  if (inode->superseded) return fail(ESTALE);
  if (!inode->linked()) return fail(ENOENT);
  if (folder->child(name)) return fail(EEXIST);
  if (inode->links.size() >= kMaxLinks) return fail(EMLINK);

  if (inode->content) volume_.indexes.recognise(*folder, name);
  // A lock file stands for its own folder, so one that `cp -al` links into another becomes a file of its own.
  const auto locks = [&](const Link& link) {
    return volume_.indexes.locked_by(*link.folder, link.name) != nullptr;
  };
  const bool lock_file = inode->content && (locks({folder.get(), name}) || locks(inode->links.front()));
  const InodeRef linked = lock_file ? volume_.tree.twin(*inode, volume_.tree.next_number()) : inode;
  linked->transient = false;
  linked->attributes.changed = volume_.store.clock().wall();
  volume_.tree.link(*folder, name, linked);
  volume_.tree.touch(*linked);
  volume_.added(act, *folder, *linked, true);
  return volume_.entry(linked, folder.get(), name);
}

void Names::drop_link(Inode& folder, const std::string& name) {
  const InodeRef inode = volume_.tree.unlink(folder, name);
  inode->attributes.changed = volume_.store.clock().wall();
  if (inode->linked()) volume_.tree.touch(*inode);
  if (inode->folder) {
    volume_.indexes.forget(*inode);
    volume_.writers.forget(folder_id(*inode));
  }
}

Status Names::unlink(const Caller& caller, const InodeRef& folder, const std::string& name) {
  Store::Lock lock = volume_.store.lock();
  TRY(volume_.reach(caller, *folder));
  volume_.await_idle(lock, *folder);
  const InodeRef inode = folder->child(name);
  if (inode && volume_.replica() && inode->transient) {
    volume_.tree.detach(*folder, name);
    return {};
  }
  const Volume::Act act{caller, "unlink", *folder, name};
  const Standing standing = TRY(volume_.may_remove(act));
  if (!inode) return fail(ENOENT);
  if (inode->folder) return fail(EISDIR);

  const Traits traits = traits_of(*folder, name);
  drop_link(*folder, name);
  volume_.removed(act, *folder, inode, traits, standing);
  const InodeRef database = end_transaction(volume_, *folder, name);
  if (!database) return {};
  Status committed = commit_transaction(volume_, lock, database);
  // The kernel is about to believe that the journal is still there.
  if (!committed) volume_.kernel.forget_name(*folder, name);
  return committed;
}

Status Names::remove_folder(const Caller& caller, const InodeRef& folder, const std::string& name) {
  Store::Lock lock = volume_.store.lock();
  TRY(volume_.reach(caller, *folder));
  // A clean-up that runs again in the writer's own process finds nothing left to do.
  if (!volume_.views.empty()) {
    if (const InodeRef ghost = volume_.views.ghost(volume_.process_of(caller), *folder, name)) {
      volume_.views.renew(*ghost);
      return {};
    }
  }
  const InodeRef inode = folder->child(name);
  if (inode && inode->folder) volume_.await_idle(lock, *inode);
  const Volume::Act act{caller, "rmdir", *folder, name};
  const Standing standing = TRY(volume_.may_remove(act));
  if (!inode) return fail(ENOENT);
  if (!inode->folder) return fail(ENOTDIR);
  if (inode->folder->size() > 0) return fail(ENOTEMPTY);

  const Traits traits = traits_of(*folder, name);
  volume_.evict_writers(act, *inode);
  drop_link(*folder, name);
  volume_.removed(act, *folder, inode, traits, standing);
  return {};
}

}  // namespace ixfs
