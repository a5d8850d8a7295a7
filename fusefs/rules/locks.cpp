#include "fusefs/rules/locks.h"

#include "fusefs/rules/permissions.h"

namespace ixfs {
namespace {

using Outcome = LockTable::Outcome;

Status status_of(Outcome outcome) {
  switch (outcome) {
    case Outcome::granted: return {};
    case Outcome::conflict: return fail(EAGAIN);
    case Outcome::deadlock: return fail(EDEADLK);
    case Outcome::too_many: return fail(ENOLCK);
    case Outcome::interrupted: return fail(EINTR);
    case Outcome::withdrawn: break;
  }
  return fail(ESTALE);
}

}  // namespace

void Locks::conflict(const Handle& handle, Lock lock,
                     const std::function<void(const std::optional<Lock>&)>& reply) {
  const StoreLock guard = volume_.store().lock();
  lock.owner.file = handle.file_id();
  const std::optional<Lock> held = lock_table_.conflict(handle.lock_key(), lock);
  if (!handle.inode->state.database()) return reply(held);
  // A reader that hears of no writer goes on to read the journal, which we may just have emptied.
  volume_.kernel().after_invalidation([reply, held] { reply(held); });
}

void Locks::set(const Caller& caller, Handle& handle, Lock lock, bool wait, Parked request) {
  StoreLock guard = volume_.store().lock();
  lock.owner.file = handle.file_id();
  if (const Status admitted = admit(guard, caller, handle, lock); !admitted) return request.reply(admitted);
  lock.inode = handle.inode->visible_number();
  lock.handle = handle.id;
  lock.process = volume_.processes().of_thread(caller.thread);
  lock.opener = handle.opener.pid;
  lock.since = volume_.store().clock().now();
  handle.has_locked = true;
  Request asked{&handle, std::move(lock), wait, std::move(request)};
  if (!hold_off(asked)) carry_out(std::move(asked));
}

Status Locks::admit(StoreLock& guard, const Caller& caller, Handle& handle, Lock& lock) {
  if (lock.mode != Lock::Mode::exclusive) before_unlock(guard, Change::Kind::unlock, handle, lock.owner);
  if (handle.lock_folder) {
    if (lock.mode == Lock::Mode::exclusive) lock.claim = claim_of(caller, handle);
    return lock.claim == Lock::Claim::none ? Status() : admit_writer(guard, caller, handle);
  }
  const bool disconnected = handle.inode->state.superseded() && SqliteLocks::is_on_wal_index(lock);
  if ((!handle.inode->state.database() && !disconnected) || lock.mode == Lock::Mode::unlock) return {};
  const Change change = Change::of_file(Change::Kind::lock, caller, handle.inode, &handle);
  TRY(authority_.authorise(change));
  TRY(commits_.before(guard, change));
  return {};
}

Lock::Claim Locks::claim_of(const Caller& caller, const Handle& handle) {
  const Inode& folder = *handle.lock_folder;
  if (handle.writes())
    return writers_.actor(folder, caller).role == Actor::Role::holder ? Lock::Claim::joint
                                                                      : Lock::Claim::strong;
  return Permissions(volume_.processes(), caller).allows(folder.attributes, W_OK) ? Lock::Claim::weak
                                                                                  : Lock::Claim::none;
}

Status Locks::admit_writer(StoreLock& guard, const Caller& caller, Handle& handle) {
  Inode& folder = *handle.lock_folder;
  Change change = Change::of_file(Change::Kind::lock, caller, handle.inode, &handle);
  change.folder = handle.lock_folder;
  if (const Result<Actor> allowed = authority_.authorise(change); !allowed) {
    // Its maker is turned away, so it need not stay to make the listing differ from the primary's.
    if (volume_.replica() && is_local_write(*handle.inode) && handle.inode->linked()) {
      volume_.tree().detach(folder, change.name);
      volume_.kernel().invalidate_name(folder, change.name);
    }
    return Failure(allowed.error());
  }
  if (volume_.replica() || writers_.holder(folder)) return {};

  volume_.indexes().adopt(folder, handle.lock_profile);
  // What a copy or an earlier writer has left must be published before this one can change it.
  if (!volume_.indexes().backlog().owes_files(folder)) return {};
  TRY(guard.unlocked([&] {
    volume_.kernel().step_aside();
    return volume_.store().committer().publish_finished(folder);
  }));
  TRY(authority_.authorise(change));
  if (folder.index() == nullptr) volume_.indexes().adopt(folder, handle.lock_profile);
  return {};
}

// A transaction may end with its lock, and is published before the next can begin.
void Locks::before_unlock(StoreLock& guard, Change::Kind how, const Handle& handle,
                          const Lock::Owner& owner) {
  const InodeState state = handle.inode->state;
  const bool matters = state.in_transaction() || (how == Change::Kind::close && state.ephemeral());
  const LockTable::Entry* entry = matters ? lock_table_.find(handle.lock_key()) : nullptr;
  const auto gives_up = [&](const Lock& lock) {
    return lock.owner == owner && lock.mode == Lock::Mode::exclusive &&
           (state.in_transaction() || SqliteLocks::is_writers(lock));
  };
  if (entry == nullptr || std::ranges::none_of(entry->held, gives_up)) return;
  const Result<PendingCommit> commit =
      commits_.before(guard, Change::of_file(how, {}, handle.inode, &handle));
  // An unlock cannot fail. What was not saved is in health, and is tried again.
  if (commit) std::ignore = commit->make(guard);
}

// Readers that keep overlapping would otherwise never let a replica's database move on.
bool Locks::hold_off(Request& request) {
  const Inode& file = *wal_readers_.database_of(request.handle->inode);
  if (!file.postponed || request.lock.mode == Lock::Mode::unlock ||
      request.handle->lock_key() != wal_readers_.read_lock_of(file))
    return false;
  const LockTable::Entry* entry = lock_table_.find(request.handle->lock_key());
  if (entry == nullptr ||
      std::ranges::find(entry->held, request.lock.owner, &Lock::owner) != entry->held.end()) {
    return false;
  }
  const Instant now = volume_.store().clock().now();
  Instant& since = postponed_since_.try_emplace(&file, now).first->second;
  // A reader that never lets go must not slow every other, so the holding off comes in spells.
  if (now - since > kPostponeFreely + 10 * kHoldOffReaders) since = now;
  request.held_until = since + kPostponeFreely + kHoldOffReaders;
  if (now - since < kPostponeFreely || now >= request.held_until) return false;
  held_off_.push_back(std::move(request));
  return true;
}

// NOLINTBEGIN(misc-no-recursion): readers are let in once nothing is postponed, so it goes one level deep.
void Locks::carry_out(Request request) {
  const Handle& handle = *request.handle;
  const bool sees_new_bytes = wal_readers_.database_of(handle.inode)->state.database();
  auto done = [this, sees_new_bytes, reply = std::move(request.parked.reply)](Outcome outcome) {
    if (!sees_new_bytes) return reply(status_of(outcome));
    // The reader must not begin while the kernel still has pages of the last commit.
    volume_.kernel().after_invalidation([reply, outcome] { reply(status_of(outcome)); });
  };
  const LockKey key = handle.lock_key();
  // A reply may free the handle, but not before we let go of the store's mutex.
  if (!request.wait) {
    done(lock_table_.set(key, request.lock));
  } else if (request.parked.interrupted() && lock_table_.conflict(key, request.lock)) {
    done(Outcome::interrupted);
  } else {
    lock_table_.wait(key, {request.parked.id, std::move(request.lock), std::move(done)});
  }
  changed(handle);
}

void Locks::flush(Handle& handle, std::uint64_t owner) {
  StoreLock guard = volume_.store().lock();
  const Lock::Owner closer{owner, handle.file_id(), false};
  before_unlock(guard, Change::Kind::close, handle, closer);
  lock_table_.release(handle.lock_key(), [&](const Lock& lock) { return lock.owner == closer; });
  changed(handle);
}

// The kernel says nothing else when an OFD lock ends, and this covers flock and files with no flush as well.
void Locks::release(Handle& handle) {
  if (!handle.has_locked) return;
  lock_table_.release(handle.lock_key(), [&](const Lock& lock) { return lock.handle == handle.id; });
  changed(handle);
  if (handle.lock_folder) writers_.closed(handle);
}

void Locks::changed(const Handle& handle) {
  StoreLock::assert_whole();
  if (handle.lock_folder) return writers_.follow_locks(*handle.lock_folder);
  const InodeRef database = wal_readers_.database_of(handle.inode);
  wal_readers_.let_go(database);
  Inode& file = *database;
  file.locked = lock_table_.find(wal_readers_.read_lock_of(file)) != nullptr;
  if (file.state.in_transaction())
    commits_.after(Change::of_file(Change::Kind::unlock, {}, handle.inode, &handle));
  if (file.locked || !file.postponed) return;
  volume_.store().names().show_postponed(file);
  postponed_since_.erase(&file);
  let_in([&](const Request& request)
             WITH_STORE_MUTEX { return wal_readers_.database_of(request.handle->inode) == database; });
}

void Locks::let_in(const std::function<bool(const Request&)>& choose) {
  std::list<Request> chosen;
  for (auto next = held_off_.begin(); next != held_off_.end();) {
    if (const auto request = next++; choose(*request)) chosen.splice(chosen.end(), held_off_, request);
  }
  for (Request& request : chosen) carry_out(std::move(request));
}

// NOLINTEND(misc-no-recursion)

void Locks::cancel(WaitId id) {
  const StoreLock guard = volume_.store().lock();
  lock_table_.cancel([&](LockKey, const auto& waiter) { return waiter.id == id; }, Outcome::interrupted);
}

void Locks::cancel_all() {
  const StoreLock guard = volume_.store().lock();
  let_in([](const Request&) { return true; });
  lock_table_.cancel([](LockKey, const auto&) { return true; }, Outcome::withdrawn);
}

Instant Locks::tick() {
  const StoreLock guard = volume_.store().lock();
  for (auto& [database, postponement] : volume_.tree().postponed()) {
    const LockTable::Entry* entry = lock_table_.find(wal_readers_.read_lock_of(*database));
    if (entry != nullptr && !entry->held.empty())
      postponement.reader = text_of(std::ranges::min_element(entry->held, {}, &Lock::since)->process);
  }
  std::erase_if(postponed_since_, [&](const auto& entry) WITH_STORE_MUTEX {
    return std::ranges::count(volume_.tree().postponed(), entry.first,
                              [](const auto& one) { return one.first.get(); }) == 0;
  });
  let_in([&](const Request& request) { return request.held_until <= volume_.store().clock().now(); });
  return held_off_.empty() ? kNever
                           : std::ranges::min(held_off_ | std::views::transform(&Request::held_until));
}

}  // namespace ixfs
