#include "fusefs/rules/opener.h"

#include "cache/objects/scrubber.h"
#include "fusefs/rules/change_counter.h"

namespace ixfs {
namespace {

bool is_table(const Inode& file) {
  const Traits traits = traits_of(file);
  return traits.claimed && !traits.write_once && !traits.commit;
}

}  // namespace

Result<Opener::Created> Opener::create(const Caller& caller, const InodeRef& folder, const std::string& name,
                                       mode_t mode, int flags) {
  Backing backing(volume_.kernel());
  std::unique_ptr<Content> draft;
  const auto passes_through = [&] {
    const StoreLock lock = index_locks_.for_name(*folder, name);
    return !volume_.replica() && folder->folder && may_pass_through(traits_of(*folder, name), flags);
  };
  // Passthrough needs an object at once, and no stat should wait while the disk makes one.
  if (volume_.kernel().has_passthrough() && passes_through()) {
    draft = std::make_unique<Content>(volume_.store().objects(), Version());
    draft->make_draft();
    std::ignore = backing.prepare(*draft);
  }
  StoreLock lock = index_locks_.for_name(*folder, name);
  if (volume_.store().retired().find({folder->number, name}) != nullptr) lock.widen();
  const InodeRef inode = TRY(names_.make_locked(caller, *folder, name, {S_IFREG | (mode & ALLPERMS)}));
  if (draft && inode->content->draft()) inode->content.swap(draft);
  Entry entry = volume_.entry(inode);
  Handle* handle = TRY(open_locked(caller, inode, flags, true, backing));
  return Created{std::move(entry), handle};
}

Result<Handle*> Opener::open(const Caller& caller, const InodeRef& inode, int flags) {
  if (!inode->content) return fail(inode->folder ? EISDIR : ENXIO);
  if (volume_.replica()) verify(caller, *inode);
  Backing backing(volume_.kernel());
  const auto begins_passthrough = [&] {
    const StoreLock lock = index_locks_.for_file(*inode);
    return handles_.oldest_of(*inode) == nullptr && may_pass_through(traits_of(*inode), flags);
  };
  const bool truncates = (flags & O_TRUNC) != 0;
  if (!truncates && volume_.kernel().has_passthrough() && begins_passthrough() &&
      inode->content->peek().held())
    std::ignore = backing.prepare(*inode->content);
  StoreLock lock = index_locks_.for_file(*inode);
  if (truncates) lock.widen();
  if (volume_.replica() && !inode->state.superseded()) TRY(fetch(lock, caller, inode, backing));
  if (truncates && inode->linked()) volume_.await_idle(lock, *InodeRef(inode->parent()->shared_from_this()));
  if (inode->state.superseded()) return fail(ESTALE);
  if (inode->links.size() == 1) TRY(check_current(*inode->parent()));
  if (truncates || (flags & O_ACCMODE) != O_RDONLY) TRY(admit_writer(caller, inode, flags));
  // An engine must be able to sync such a file, or it could never commit again.
  if (!truncates && (flags & O_ACCMODE) != O_WRONLY && inode->content->damaged()) {
    return fail(EIO, "the file is damaged");
  }

  Handle* handle = TRY(open_locked(caller, inode, flags, false, backing));
  read_views_.opened(caller.thread, *inode, volume_.store().clock().now());
  // Lucene takes a change in its lock file's time to mean that the lock is lost.
  if (!truncates || (handle->lock_folder && inode->content->size() == 0)) return handle;
  return lock.unlocked([&]() -> Result<Handle*> {
    const Status emptied = files_.truncate(caller, inode, 0, handle);
    if (emptied) return handle;
    release(*handle);
    return Failure(emptied.error());
  });
}

void Opener::verify(const Caller& caller, const Inode& file) {
  const auto renew_view = [&](Duration ahead) {
    const StoreLock lock = volume_.store().lock();
    read_views_.renew(caller.thread, volume_.store().clock().now() + ahead);
  };
  for (const Span& span : file.content->peek().spans) {
    if (span.length > kVerifyAtOpenBytes || span.object->damaged() || span.object->verified()) continue;
    volume_.kernel().step_aside();
    renew_view(std::chrono::hours(1));
    Scrubber::check(volume_.store().objects(), span.object);
    renew_view({});
  }
}

// Where the cache is bounded, the first open of an index waits for all of it.
Status Opener::fetch(StoreLock& lock, const Caller& caller, const InodeRef& file, Backing& backing) {
  const bool had_name = file->linked();
  bool waited = false;
  const auto before_waiting = [&]() WITH_STORE_MUTEX {
    waited = true;
    backing.close();  // It would keep its object from being evicted or freed for as long as the wait lasts.
    volume_.kernel().step_aside();
    read_views_.renew(caller.thread, volume_.store().clock().now() + std::chrono::hours(1));
    volume_.store().names().announce();
  };
  // Only a signal that kills ends the wait, since not every engine expects EINTR from an open.
  const auto killed = [&] { return volume_.processes().is_being_killed(caller.thread); };
  const Status here = volume_.store().cache().readers().await(lock, file, {before_waiting, killed});
  if (waited) read_views_.renew(caller.thread, volume_.store().clock().now());
  if (!here && here.error().code == ESTALE && file->state.retired()) return fail(ENOENT);
  TRY(here);
  // Its name has gone to a later commit's file meanwhile, which the kernel is sent to find.
  return had_name && !file->linked() && !file->state.retired() ? fail(ESTALE) : Status();
}

Status Opener::admit_writer(const Caller& caller, const InodeRef& inode, int flags) {
  // xapian-check opens tables for writing and only reads them. A write is refused when it comes.
  if (volume_.replica() && !is_local(inode->number) && (flags & (O_ACCMODE | O_TRUNC)) == O_RDWR) {
    if (inode->linked() && is_table(*inode)) return {};
    if (!inode->linked() && !inode->state.retired() && read_views_.has(caller.thread, *inode)) return {};
  }
  TRY(authority_.authorise(Change::of_file(Change::Kind::set_attributes, caller, inode)));
  const Retired::Name* retired =
      inode->state.retired() && !inode->linked() ? volume_.store().retired().find(*inode) : nullptr;
  if (retired != nullptr) {
    // The kernel answers ESTALE by looking again, finding nothing, and creating the file if it was asked to.
    volume_.store().retired().end(Key(retired->key));
    return fail(ESTALE);
  }
  if (refuses_writes(*inode)) {
    // Published bytes never change, so the name goes to a new, empty file, which the kernel is sent to find.
    if ((flags & O_TRUNC) != 0 && inode->links.size() == 1) {
      TRY(names_.start_afresh(caller, inode));
      return fail(ESTALE);
    }
    // Some engines reopen their files for writing only to sync them.
    if ((flags & O_ACCMODE) == O_WRONLY && (flags & O_TRUNC) == 0) return {};
  }
  const Change change = Change::of_file(Change::Kind::open_to_write, caller, inode);
  TRY(authority_.authorise(change));
  commits_.after(change);
  return {};
}

Result<Handle*> Opener::open_locked(const Caller& caller, const InodeRef& inode, int flags, bool created,
                                    Backing& backing) {
  Handle handle{{}, inode, flags, volume_.processes().of_thread(caller.thread)};
  handle.created = created;
  if (inode->linked()) handle.opened_as = inode->key();
  const Traits traits = traits_of(*inode);
  if (volume_.store().writable()) handle.write_generation = volume_.store().node_role().write_generation();
  const Handle* oldest = handles_.oldest_of(*inode);
  if (oldest == nullptr) resume_change_counter(*inode);

  if (const Status chosen = choose_path(handle, oldest, traits, backing); !chosen) {
    if (chosen.error().code != ETXTBSY) return Failure(chosen.error());
    return authority_.refuse(Change::of_file(Change::Kind::open_to_write, caller, inode), Refusal::write_once,
                             ETXTBSY, chosen.error().text());
  }
  volume_.store().cache().readers().opened(*inode);
  if (created && traits.write_once && traits.claimed) volume_.store().names().drafts().watch(inode);
  handle.needs_flush = !traits.write_once;
  if (!traits.write_once) note_lock_file(handle, oldest);

  if (handle.writes()) ++inode->writers;
  if (created) inode->state.begin_creating();
  if (handle.writes() && !traits.plain() && !handle.lock_folder && inode->parent()->index() != nullptr) {
    const Actor actor = writers_.actor(*inode->parent(), caller);
    if (actor.role == Actor::Role::holder) handle.session = actor.session;
  }
  return &handles_.add(std::move(handle));
}

Handle& Opener::resume(Handle handle) {
  Inode& file = *handle.inode;
  Content& content = *file.content;
  const bool exposes = handle.exposes || (handle.backing != 0 && (handle.flags & O_ACCMODE) == O_RDWR);
  if (exposes && content.draft()) content.expose();
  if (handle.backing != 0) content.begin_passthrough(content.measure().value_or(FlatFile()));
  volume_.store().cache().readers().opened(file);
  if (handle.writes()) ++file.writers;
  if (handle.created && content.draft() && traits_of(file).claimed)
    volume_.store().names().drafts().watch(handle.inode);
  return handles_.resume(std::move(handle));
}

// Only the cached path turns O_DSYNC into an fsync that we see.
bool Opener::may_pass_through(Traits traits, int flags) const {
  return traits.write_once && (flags & O_ACCMODE) != O_RDWR && (flags & O_DSYNC) == 0 &&
         volume_.kernel().has_passthrough();
}

// The kernel insists that all opens of an inode use passthrough, with the same backing, or that none does.
Status Opener::choose_path(Handle& handle, const Handle* oldest, Traits traits, Backing& backing) {
  Content& content = *handle.inode->content;
  const int access = handle.flags & O_ACCMODE;
  const bool stays_flat = !handle.writes() || content.draft() || refuses_writes(*handle.inode);

  if (oldest != nullptr) {
    handle.backing = oldest->backing;
  } else if (stays_flat && may_pass_through(traits, handle.flags)) {
    handle.backing = backing.give_to(content);
    if (handle.backing == 0) {
      if (Status prepared = backing.prepare(content); !prepared && !handle.writes()) return prepared;
      handle.backing = backing.give_to(content);
    }
  }
  // A write that we are going to refuse must not pass through the page cache, where readers would see it.
  handle.direct_io = handle.writes() && (volume_.replica() ? !traits.local : refuses_writes(*handle.inode));
  if (handle.backing == 0 || !handle.writes()) return {};
  if (!stays_flat && access == O_RDWR)
    return fail(ETXTBSY, "the file is open for reading as a write-once file");

  // A commit file is committed while it may still be open, so its writes must be ones that we can refuse.
  handle.exposes = handle.created && !traits.commit;
  handle.direct_io = !handle.exposes;
  // A shared mapping of an O_RDWR open can write even after its release, so that exposure is never ended.
  if (handle.exposes || access == O_RDWR) content.expose();
  return {};
}

void Opener::note_lock_file(Handle& handle, const Handle* oldest) {
  for (const auto& [folder, name] : handle.inode->links) {
    handle.lock_profile = folder->folder->local ? ProfileRef() : volume_.indexes().locked_by(*folder, name);
    if (!handle.lock_profile) continue;
    handle.lock_folder = folder->shared_from_this();
    handle.lock_folder_path = path_of(*folder);
    handle.lock_name = name;
    return;
  }
  // A lock file that was renamed while it was held is still that lock.
  if (oldest != nullptr && oldest->lock_folder) {
    handle.lock_folder = oldest->lock_folder;
    handle.lock_folder_path = oldest->lock_folder_path;
    handle.lock_name = oldest->lock_name;
    handle.lock_profile = oldest->lock_profile;
  }
}

void Opener::release(Handle& handle, const std::function<void()>& closing) {
  const InodeRef inode = handle.inode;  // Dropped after the mutex, with all that it keeps alive.
  Backing closed_after_unlock(volume_.kernel());
  const absl::Cleanup let_next_in = [this] { volume_.kernel().give_up_turn(); };
  StoreLock lock = index_locks_.for_file(*inode);
  if (handle.has_locked || (handle.exposes && !inode->state.transient())) lock.widen();
  const bool measured = !handle.writes() || volume_.tree().refresh(*inode);
  closing();
  locks_.release(handle);
  volume_.store().cache().readers().closed(*inode);
  // If its size cannot be had, it stays exposed, and whoever needs the size asks again.
  if (handle.exposes && inode->content->exposed() && measured) {
    inode->content->conceal();
    volume_.tree().touch(*inode);
  }
  if (handle.created) inode->state.end_creating();
  if (handle.writes()) --inode->writers;
  if (handle.writes() && !inode->state.immutable())
    commits_.after(Change::of_file(Change::Kind::close, {}, inode));

  const int backing = handle.backing;
  handles_.remove(handle);
  if (handles_.oldest_of(*inode) != nullptr) return;
  wal_readers_.let_go(inode);
  if (backing != 0) closed_after_unlock.take_from(*inode->content, backing);
  if (reset_change_counter(*inode)) volume_.kernel().invalidate_bytes(*inode);
}

}  // namespace ixfs
