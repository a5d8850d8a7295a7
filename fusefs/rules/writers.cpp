#include "fusefs/rules/writers.h"

#include "cache/base/log.h"
#include "cache/base/text.h"

namespace ixfs {
namespace {

// The lock that makes its holder the writer, or null: the oldest of those through a writable descriptor, or
// else the oldest with any claim.
const Lock* strongest_claim(const LockTable::Entry* locks) {
  const auto rank = [](const Lock& lock) { return std::pair(lock.claim == Lock::Claim::weak, lock.since); };
  const Lock* strongest = nullptr;
  if (locks == nullptr) return nullptr;
  for (const Lock& lock : locks->held) {
    if (lock.claim != Lock::Claim::none && (strongest == nullptr || rank(lock) < rank(*strongest)))
      strongest = &lock;
  }
  return strongest;
}

}  // namespace

void Writers::resume(dev_t device, const Note& sessions, const Note& late_deletes) {
  device_ = device;
  late_deletes_.remember(late_deletes.saved, late_deletes.save);
  for (WriterSession& session : decode_sessions(sessions.saved)) {
    if (has_closed(session)) continue;
    log::warning("the writer of {}, {}, is fenced, since {}", printable(session.path),
                 text_of(session.process), session.cause);
    if (const InodeRef folder = volume_.tree().at(session.path); folder && folder->index() != nullptr) {
      session.folder = folder_id(*folder);
      // An engine that checks its lock file's time now fences itself, though we cannot tell it from the next.
      for (const RecordRef& record : volume_.store().catalog().local().in(folder->number)) {
        const InodeRef file =
            traits_of(*folder, record->key.name).writer_lock ? folder->child(record->key.name) : nullptr;
        if (file) file->attributes.modified = volume_.store().clock().wall();
      }
    }
    sessions_.begin(std::move(session));
  }
  save_ = sessions.save;
  save();
}

SessionRef Writers::take_over(WriterSession session, bool holds_lock) {
  has_unseen_callers_ = has_unseen_callers_ || session.process.pid == 0;
  const Inode* folder = volume_.tree().folder(InodeNumber{raw(session.folder)});
  if (holds_lock && folder != nullptr && folder->index() != nullptr) folder->index()->locked = true;
  return sessions_.take_over(std::move(session), holds_lock);
}

void Writers::fence_all(const std::string& cause) {
  for (const SessionRef& session : sessions_.all()) warn_and_fence(session, cause);
}

void Writers::warn_and_fence(const SessionRef& session, const std::string& cause) {
  if (!session->revoked())
    log::warning("the writer of {} is fenced, since {}", printable(session->path), cause);
  fence(session, cause);
}

// A mount's device is given out again only once all its files are closed.
bool Writers::has_closed(const WriterSession& inherited) const {
  const auto has_open = [&](pid_t pid) {
    return volume_.processes().may_have_open(pid, inherited.lock_file);
  };
  return inherited.lock_file.device == device_ ||
         (!has_open(inherited.process.pid) && (inherited.opener == 0 || !has_open(inherited.opener)));
}

bool Writers::end_inherited(const std::string& path,
                            const std::function<bool(const WriterSession&)>& choose) {
  std::vector<SessionRef> chosen;
  std::ranges::copy_if(sessions_.fenced(), std::back_inserter(chosen), [&](const SessionRef& session) {
    return session->inherited() && session->path == path && choose(*session);
  });
  for (const SessionRef& session : chosen) end(session);
  return !chosen.empty();
}

void Writers::save() const {
  if (save_) save_(encode_sessions(sessions_.all()));
}

Actor Writers::actor(const Inode& folder, const Caller& caller) {
  if (sessions_.fenced().empty() && folder.index() == nullptr) return {};
  const std::string path = sessions_.fenced().empty() ? "" : path_of(folder);
  for (;;) {
    Actor actor = sessions_.actor(folder_id(folder), path, caller.thread);
    // Nothing tells us when a file of an earlier mount is closed, so we look when it matters.
    if (actor.role != Actor::Role::fenced || !actor.session->inherited() || !has_closed(*actor.session))
      return actor;
    end(actor.session);
  }
}

void Writers::follow_locks(Inode& folder) {
  StoreLock::assert_whole();
  const SessionRef before = holder(folder);
  const Lock* lock = strongest_claim(lock_table_.find(LockKey::of(folder_id(folder))));
  if (before && lock != nullptr && before->handle == lock->handle) return;
  if (before) {
    end(before);
    volume_.trace().add(folder.number, {volume_.store().clock().wall(), before->process, "unlock", {}});
  }
  // One that was waiting for the lock may find what the last writer left still unpublished.
  if (lock != nullptr && volume_.indexes().backlog().owes_files(folder))
    volume_.indexes().backlog().hurry(Backlog::Occasion::finished,
                                      [&](const Inode& one) { return &one == &folder; });
  if (lock != nullptr) begin(folder, *lock);
  if (before) lock_ended(folder);
}

void Writers::begin(Inode& folder, const Lock& lock) {
  const SessionRef session = sessions_.begin({.folder = folder_id(folder),
                                              .path = path_of(folder),
                                              .process = lock.process,
                                              .opener = lock.opener,
                                              .handle = lock.handle,
                                              .lock_file = {device_, lock.inode}});
  has_unseen_callers_ = has_unseen_callers_ || lock.process.pid == 0;
  // A JVM never closes a lock file whose mount has died, so locking again is the only sign that its old
  // writer has ended.
  end_inherited(session->path, [&](const WriterSession& old) WITH_STORE_MUTEX {
    return (lock.process.pid != 0 && old.belongs_to(lock.process.pid)) || has_closed(old);
  });
  save();
  if (folder.index() != nullptr) folder.index()->locked = true;
  Indexes::abandon_commit(folder);
  volume_.trace().add(folder.number, {volume_.store().clock().wall(), lock.process, "lock", {}});
}

void Writers::end(const SessionRef& session) {
  StoreLock::assert_whole();
  stand_ins_.remove(session);
  sessions_.end(session);
  save();
}

void Writers::lock_ended(Inode& folder) {
  if (folder.index() == nullptr) return;
  folder.index()->locked = holder(folder) != nullptr;
  if (volume_.replica()) return;
  Indexes::abandon_commit(folder);
  volume_.store().retired().stop_keeping(folder.number);
  volume_.indexes().backlog().recheck(folder);
  volume_.indexes().forget_if_empty(folder);
}

void Writers::closed(const Handle& lock_file) {
  const auto found = std::ranges::find(sessions_.fenced(), lock_file.id, &WriterSession::handle);
  if (found != sessions_.fenced().end()) end(SessionRef(*found));
}

void Writers::move_folders(const Change& change, const std::vector<InodeRef>& folders,
                           const std::function<void()>& move) {
  const auto moving = [&](std::uint64_t number) WITH_STORE_MUTEX -> InodeRef {
    Inode* index = volume_.tree().folder(InodeNumber{number});
    const auto holds_it = [&](const InodeRef& folder) { return index->within(*folder); };
    return index != nullptr && std::ranges::any_of(folders, holds_it) ? index->shared_from_this() : nullptr;
  };
  lock_table_.cancel([&](LockKey key, const auto&) WITH_STORE_MUTEX { return key.writer && moving(key.id); },
                     LockTable::Outcome::withdrawn);
  std::vector<std::pair<SessionRef, InodeRef>> moved;
  for (const SessionRef& session : sessions_.all()) {
    if (InodeRef index = moving(raw(session->folder))) moved.emplace_back(session, std::move(index));
  }
  for (const auto& [session, index] : moved) {
    if (!session->displaced) stand_ins_.add(session, *index);
  }
  move();

  const Process by = volume_.processes().of_thread(change.caller.thread);
  const std::string cause = text_of(by) + " took its folder away";
  for (const auto& [session, index] : moved) {
    // A writer that moves its own folder knows where it is, and may go on there.
    const bool own = session->belongs_to(by.pid) ||
                     volume_.processes().in_family(change.caller.thread, session->process.pid);
    if (!own) sessions_.revoke(session, cause);
    sessions_.follow_folder(session, path_of(*index), cause);
    if (!session->displaced) stand_ins_.remove(session);
    if (own || !session->fenced()) continue;
    volume_.note(change, fmt::format("fences the writer of an index there, pid {}", session->process.pid));
    log::warning("the writer of {} is fenced: {}", printable(session->path), cause);
  }
  for (const InodeRef& folder : folders) {
    if (!folder->linked()) sessions_.forget(folder_id(*folder));
  }
  if (!moved.empty()) save();
}

void Writers::made_folder(const Caller& caller, const Inode& folder) {
  for (const SessionRef& session : sessions_.fenced()) {
    if (session->belongs_to(volume_.process_of(caller)) && session->path == path_of(folder))
      session->remade = folder_id(folder);
  }
}

void Writers::take_lock(Inode& folder, const SessionRef& session, const std::string& cause) {
  sessions_.revoke(session, cause);
  sessions_.release_lock(session);
  lock_table_.release(LockKey::of(session->folder),
                      [&](const Lock& lock) { return lock.handle == session->handle; });
  follow_locks(folder);
  lock_ended(folder);
}

void Writers::follow_role() {
  const NodeRole& role = volume_.store().node_role();
  const bool promoted = std::exchange(role_, role.role()) == Role::replica && role.role() == Role::primary;
  const bool stopped = std::exchange(write_generation_, role.write_generation()) != role.write_generation();
  if (!promoted && !stopped) return;
  if (stopped) late_deletes_.forget_commits();
  lock_table_.cancel([](LockKey key, const auto&) { return key.writer; }, LockTable::Outcome::withdrawn);
  for (const SessionRef& session : sessions_.all()) {
    // Another node may now commit without its knowing.
    if (stopped) distrust_if_inherited(*session);
    fence(session, stopped ? role.stop_cause() : "it took its lock while this node was a replica");
  }
}

void Writers::fence(const SessionRef& session, const std::string& cause) {
  sessions_.revoke(session, cause);
  Inode* folder = volume_.tree().folder(InodeNumber{raw(session->folder)});
  if (folder == nullptr) return;
  // A weaker claim may be next in line.
  while (const SessionRef held = holder(*folder)) {
    volume_.trace().add(folder->number, {volume_.store().clock().wall(), held->process, "fence", {}, cause});
    take_lock(*folder, held, cause);
  }
}

void Writers::fence_under(const Inode& top, const std::string& cause) {
  const auto is_under = [&](std::uint64_t number) WITH_STORE_MUTEX {
    const Inode* folder = volume_.tree().folder(InodeNumber{number});
    return folder != nullptr && folder->within(top);
  };
  lock_table_.cancel([&](LockKey key, const auto&)
                         WITH_STORE_MUTEX { return key.writer && is_under(key.id); },
                     LockTable::Outcome::withdrawn);
  for (const SessionRef& session : sessions_.all()) {
    if (is_under(raw(session->folder))) warn_and_fence(session, cause);
  }
}

Status Writers::break_lock(const Caller& caller, const InodeRef& inode) {
  StoreLock guard = volume_.store().lock();
  if (!inode->linked()) return fail(ENOENT);
  const InodeRef folder = inode->folder ? inode : inode->parent()->shared_from_this();
  volume_.await_idle(guard, *folder);
  const std::string path = path_of(*folder);
  const SessionRef session = holder(*folder);
  if (!session) {
    // Only an operator can know that an unseen writer of an earlier time has gone.
    const bool ended = end_inherited(path, [](const WriterSession& old) { return old.process.pid == 0; });
    if (late_deletes_.pardon_unseen(path) || ended) return {};
    return fail(ENOLCK, "no writer holds the lock of {}", printable(path));
  }
  if (session->process.pid == 0)
    return fail(ESRCH,
                "the writer runs in a pid namespace that the daemon cannot see, so it cannot be fenced");

  const Process by = volume_.processes().of_thread(caller.thread);
  const std::string remark = "fences " + text_of(session->process);
  volume_.trace().add(folder->number, {volume_.store().clock().wall(), by, "break-lock", {}, remark});
  log::warning("the lock of {} is broken, which {}", printable(path), remark);
  take_lock(*folder, session, text_of(by) + " broke its lock");
  return {};
}

void Writers::note_committer(const Inode& folder, const Caller& caller) {
  StoreLock::assert_whole();
  has_unseen_callers_ = has_unseen_callers_ || caller.thread == 0;
  sessions_.note_committer(folder_id(folder), caller.thread);
}

void Writers::committed(const Change& commit) {
  const std::string path = path_of(*commit.folder);
  note_committer(*commit.folder, commit.caller);
  late_deletes_.committed(path, commit.caller.thread);
  for (const SessionRef& session : sessions_.fenced()) {
    if (session->path == path && !session->belongs_to(volume_.process_of(commit.caller)))
      distrust_if_inherited(*session);
  }
}

// Its deletes failed while the daemon was down, and it may try them again on what is by then another's
// commit. If it is unseen, distrusting it would be distrusting every caller for good.
void Writers::distrust_if_inherited(const WriterSession& session) {
  if (session.inherited() && session.process.pid != 0)
    late_deletes_.distrust_all(session.path, session.process.pid);
}

// Or its rollback would delete the files of a commit that exists.
void Writers::unacknowledged(const Change& commit, const std::string& cause) {
  const Actor committer = actor(*commit.folder, commit.caller);
  if (committer.role == Actor::Role::holder) sessions_.revoke(committer.session, cause);
  late_deletes_.distrust_all(path_of(*commit.folder), commit.caller.thread);
  volume_.note(commit, "fences the writer, since " + cause);
  log::warning("the writer of {} is fenced, since {}", printable(path_of(*commit.folder)), cause);
}

void Writers::note_refused_delete(const Change& change) {
  const MutexLock lock(between_stripes_);
  if (change.folder->index() != nullptr)
    late_deletes_.refused(path_of(*change.folder), change.caller.thread, change.name);
}

bool Writers::is_late_delete(const Change& change, const Actor& actor) const {
  const MutexLock lock(between_stripes_);
  return change.file && !late_deletes_.empty() &&
         late_deletes_.distrusts(path_of(*change.folder), change.caller.thread, change.name,
                                 change.file->state.in_last_commit()) &&
         (actor.role == Actor::Role::rival ||
          volume_.indexes().may_be_committed(*change.folder, change.name));
}

}  // namespace ixfs
