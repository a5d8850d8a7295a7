#include "fusefs/rules/names.h"

#include "fusefs/rules/permissions.h"

namespace ixfs {
namespace {

using Kind = Change::Kind;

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

void begin_draft(Inode& file) {
  file.state.begin_transient();
  file.content->make_draft();
}

// A profile's patterns are for regular files only.
Change giving(Kind kind, const Caller& caller, Inode& folder, const std::string& name, mode_t mode) {
  Change change = Change::of_name(kind, caller, folder, name);
  if (!S_ISREG(mode)) change.traits = {};
  return change;
}

}  // namespace

Result<Entry> Names::make(const Caller& caller, const InodeRef& folder, const std::string& name,
                          const NewInode& what) {
  const StoreLock lock = volume_.store().lock();
  return volume_.entry(TRY(make_locked(caller, *folder, name, what)));
}

Result<InodeRef> Names::make_locked(const Caller& caller, Inode& folder, const std::string& name,
                                    const NewInode& what) {
  if (S_ISLNK(what.mode) && (what.target.empty() || what.target.size() > kMaxTargetBytes))
    return fail(what.target.empty() ? ENOENT : ENAMETOOLONG);
  TRY(check_current(folder));
  if (!folder.linked()) TRY(make_missing_folders(caller, folder));
  return make_inode(caller, folder, name, what);
}

Result<InodeRef> Names::make_inode(const Caller& caller, Inode& folder, const std::string& name,
                                   const NewInode& what) {
  const Change change =
      giving(S_ISDIR(what.mode) ? Kind::make_folder : Kind::create, caller, folder, name, what.mode);
  if (change.file) return fail(EEXIST);
  const Attributes attributes = attributes_for(caller, folder, what, volume_.store().clock().wall());
  TRY(authority_.authorise(change));
  if (local_writes_.takes(change)) return local_writes_.make(change, attributes);

  InodeRef inode = volume_.tree().make(volume_.tree().next_number(), attributes);
  if (inode->content) {
    volume_.indexes().recognise(folder, name);
    if (traits_of(folder, name).write_once) begin_draft(*inode);
  }
  volume_.tree().link(folder, name, inode);
  if (inode->folder) writers_.made_folder(caller, *inode);
  effects_.added(change, inode);
  return inode;
}

// A process that has lost one index may well make another under the same folders, which only it still sees.
// They are made as its own mkdir would have made them, and ESTALE has the kernel find them.
Status Names::make_missing_folders(const Caller& caller, const Inode& stand_in) {
  const auto ancestry = writers_.stand_ins().ancestry(stand_in);
  if (ancestry.empty()) return {};
  const Permissions permissions(volume_.processes(), caller);
  InodeRef folder = volume_.tree().root();
  for (const auto& [name, attributes] : ancestry) {
    InodeRef next = folder->child(name);
    if (!permissions.allows(folder->attributes, next ? X_OK : W_OK | X_OK)) return fail(EACCES);
    if (!next) {
      next = TRY(make_inode(caller, *folder, name, {attributes.mode & (S_IFMT | ACCESSPERMS)}));
      volume_.kernel().invalidate_attributes(*folder);
    }
    if (!next->folder) return fail(ENOTDIR);
    folder = std::move(next);
  }
  return fail(ESTALE);
}

Status Names::start_afresh(const Caller& caller, const InodeRef& file) {
  const Change change = Change::of_file(Kind::start_afresh, caller, file);
  const Actor actor = TRY(authority_.authorise(change));
  const InodeRef fresh = volume_.tree().make(volume_.tree().next_number(), file->attributes);
  begin_draft(*fresh);
  volume_.tree().unlink(*change.folder, change.name);
  volume_.tree().link(*change.folder, change.name, fresh);
  effects_.removed(change, actor);
  effects_.added(change, fresh);
  file->state.supersede();
  return {};
}

Result<Entry> Names::link(const Caller& caller, const InodeRef& inode, const InodeRef& folder,
                          const std::string& name) {
  return retry_with_replicas(volume_, [&] { return try_link(caller, inode, folder, name); });
}

Result<Entry> Names::try_link(const Caller& caller, const InodeRef& inode, const InodeRef& folder,
                              const std::string& name) {
  StoreLock lock = volume_.store().lock();
  Change change = giving(Kind::link, caller, *folder, name, inode->attributes.mode);
  TRY(authority_.authorise(change));
  if (inode->folder) return fail(EPERM);
  if (is_local(inode->number)) return fail(EXDEV);
  if (inode->state.superseded()) return fail(ESTALE);
  if (!inode->linked()) return fail(ENOENT);
  if (change.file) return fail(EEXIST);
  if (inode->links.size() >= kMaxLinks) return fail(EMLINK);

  if (inode->content) volume_.indexes().recognise(*folder, name);
  const Change source = Change::of_file(Kind::link, caller, inode);
  change.source = &source;
  const PendingCommit commit = TRY(commits_.before(lock, change));
  // A lock file stands for its own folder, so one that `cp -al` links into another becomes a file of its own.
  const auto locks = [&](const Link& link) WITH_STORE_MUTEX {
    return static_cast<bool>(volume_.indexes().locked_by(*link.folder, link.name));
  };
  const bool lock_file = inode->content && (locks({folder.get(), name}) || locks(inode->links.front()));
  const InodeRef linked = lock_file ? volume_.tree().twin(*inode, volume_.tree().next_number()) : inode;
  linked->state.end_transient();
  linked->attributes.changed = volume_.store().clock().wall();
  volume_.tree().link(*folder, name, linked);
  volume_.tree().touch(*linked);
  effects_.added(change, linked);
  TRY(commit.make(lock));
  const InodeRef now = folder->child(name);  // A commit may have given its names to a copy.
  return volume_.entry(now ? now : linked);
}

Status Names::unlink(const Caller& caller, const InodeRef& folder, const std::string& name) {
  StoreLock lock = index_locks_.for_name(*folder, name);
  if (!volume_.indexes().is_unused_draft(*folder, name)) lock.widen();
  TRY(check_current(*folder));
  volume_.await_idle(lock, *folder);
  const Change change = Change::of_name(Kind::unlink, caller, *folder, name);
  const Actor actor = TRY(authority_.authorise(change));
  if (local_writes_.ignores(change)) {
    volume_.note(change);
    return {};
  }
  if (!change.file) return fail(ENOENT);
  if (change.file->folder) return fail(EISDIR);
  if (local_writes_.takes(change)) {
    local_writes_.remove(change);
    return {};
  }

  const PendingCommit commit = TRY(commits_.before(lock, change));
  effects_.drop_link(*folder, name);
  effects_.removed(change, actor);
  Status committed = commit.make(lock);
  // The kernel is about to believe that the name is still there.
  if (!committed) volume_.kernel().invalidate_name(*folder, name);
  return committed;
}

Status Names::remove_folder(const Caller& caller, const InodeRef& folder, const std::string& name) {
  StoreLock lock = volume_.store().lock();
  TRY(check_current(*folder));
  if (const InodeRef inode = folder->child(name)) volume_.await_idle(lock, *inode);
  const Change change = Change::of_name(Kind::remove_folder, caller, *folder, name);
  // A clean-up that runs again in the writer's own process finds nothing left to do.
  if (const InodeRef stand_in = effects_.find_stand_in(change)) {
    writers_.stand_ins().renew(*stand_in);
    return {};
  }
  const Actor actor = TRY(authority_.authorise(change));
  if (!change.file) return fail(ENOENT);
  if (!change.file->folder) return fail(ENOTDIR);
  if (change.file->folder->size() > 0) return fail(ENOTEMPTY);
  if (local_writes_.takes(change)) {
    local_writes_.remove(change);
    return {};
  }

  writers_.move_folders(change, {change.file}, [&]() WITH_STORE_MUTEX { effects_.drop_link(*folder, name); });
  effects_.removed(change, actor);
  return {};
}

}  // namespace ixfs
