#include "fusefs/rules/locks.h"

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

std::optional<Lock> Locks::conflict(const Handle& handle, Lock lock) {
  const Store::Lock guard = volume_.store.lock();
  lock.owner.file = handle.file_id();
  return volume_.locks.conflict(handle.lock_key(), lock);
}

void Locks::set(const Caller& caller, Handle& handle, Lock lock, bool wait, Parked request) {
  Store::Lock guard = volume_.store.lock();
  if (handle.lock_folder && lock.mode == Lock::Mode::exclusive) {
    if (const Status admitted = admit_writer(guard, caller, handle); !admitted)
      return request.reply(admitted);
  }
  lock.owner.file = handle.file_id();
  lock.handle = handle.id;
  lock.process = volume_.processes.of_thread(caller.thread);
  lock.opener = handle.opener.pid;
  lock.since = volume_.store.clock().now();
  handle.has_locked = true;
  Request asked{&handle, std::move(lock), wait, std::move(request)};
  if (!hold_off(asked)) carry_out(std::move(asked));
}

Status Locks::admit_writer(Store::Lock& guard, const Caller& caller, Handle& handle) {
  Inode& folder = *handle.lock_folder;
  const std::string name = handle.inode->linked() ? handle.inode->links.front().name : std::string();
  const Volume::Act act{caller, "lock", folder, name};
  if (!volume_.store.writable()) {
    // Its maker is turned away, so it need not stay to make the listing differ from the primary's.
    if (volume_.replica() && handle.inode->transient && handle.inode->linked()) {
      volume_.tree.detach(folder, name);
      volume_.kernel.forget_name(folder, name);
    }
    return volume_.refuse(act, EROFS,
                          fmt::format("{}, and writers belong on the primary", volume_.why_read_only()));
  }

  const auto in_place = [&] { return path_of(folder) == handle.lock_folder_path; };
  const bool free = !volume_.writers.holder(folder_id(folder));
  if (free && in_place()) volume_.indexes.adopt(folder, handle.lock_profile);
  // A copy that was just made must be published before its first writer can change it.
  if (free && in_place() && folder.index()->copy_due) {
    volume_.indexes.hurry_copies([&](const Inode& copy) { return &copy == &folder; });
    guard.unlock();
    volume_.kernel.step_aside();
    const Status published = volume_.store.cut();
    guard.lock();
    TRY(published);
    if (in_place() && folder.index() == nullptr) volume_.indexes.adopt(folder, handle.lock_profile);
  }
  if (!volume_.store.writable()) return volume_.refuse(act, EROFS, volume_.why_read_only());
  if (!in_place()) return volume_.refuse(act, ESTALE, "its folder has been taken away");
  const Standing standing = volume_.writers.standing(folder_id(folder), caller.thread);
  if (standing.kind == Standing::Kind::ousted && standing.writer->process.pid == volume_.process_of(caller)) {
    return volume_.refuse(act, ESTALE, "its lock was broken, and it must first close the old lock file");
  }
  return {};
}

// Readers that keep overlapping would otherwise never let a replica's database move on.
bool Locks::hold_off(Request& request) {
  const Inode& file = *request.handle->inode;
  if (!file.postponed || request.lock.mode == Lock::Mode::unlock) return false;
  const LockTable::Entry* entry = volume_.locks.find(request.handle->lock_key());
  if (entry == nullptr ||
      std::ranges::find(entry->held, request.lock.owner, &Lock::owner) != entry->held.end()) {
    return false;
  }
  const Instant now = volume_.store.clock().now();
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
  const bool sees_new_bytes = handle.inode->database;
  auto done = [this, sees_new_bytes, reply = std::move(request.parked.reply)](Outcome outcome) {
    if (!sees_new_bytes) return reply(status_of(outcome));
    // The reader must not begin while the kernel still has pages of the last commit.
    volume_.kernel.after_forgetting([reply, outcome] { reply(status_of(outcome)); });
  };
  const LockKey key = handle.lock_key();
  // A reply may free the handle, but not before we let go of the store's mutex.
  if (handle.inode->postponed && request.lock.mode == Lock::Mode::exclusive && !volume_.replica()) {
    done(Outcome::conflict);  // On a new primary, no transaction may begin from an older commit.
  } else if (!request.wait) {
    done(volume_.locks.set(key, request.lock));
  } else if (request.parked.interrupted() && volume_.locks.conflict(key, request.lock)) {
    done(Outcome::interrupted);
  } else {
    volume_.locks.wait(key, {request.parked.id, std::move(request.lock), std::move(done)});
  }
  changed(handle);
}

void Locks::flush(Handle& handle, std::uint64_t owner) {
  const Store::Lock guard = volume_.store.lock();
  const Lock::Owner closer{owner, handle.file_id(), false};
  volume_.locks.release(handle.lock_key(), [&](const Lock& lock) { return lock.owner == closer; });
  changed(handle);
}

// The kernel says nothing else when an OFD lock ends, and this covers flock and files with no flush as well.
void Locks::release(Handle& handle) {
  if (!handle.has_locked) return;
  volume_.locks.release(handle.lock_key(), [&](const Lock& lock) { return lock.handle == handle.id; });
  changed(handle);
  if (handle.lock_folder)
    volume_.views.end(volume_.writers.closed(folder_id(*handle.lock_folder), handle.id));
}

void Locks::changed(const Handle& handle) {
  if (handle.lock_folder) return follow_writer(*handle.lock_folder);
  Inode& file = *handle.inode;
  file.locked = volume_.locks.find(handle.lock_key()) != nullptr;
  if (file.locked || !file.postponed) return;
  volume_.store.show_postponed(file);
  postponed_since_.erase(&file);
  let_in([&](const Request& request) { return request.handle->inode.get() == &file; });
}

void Locks::follow_writer(Inode& folder) {
  const WriterRef before = volume_.writers.holder(folder_id(folder));
  volume_.writers.follow(folder_id(folder), volume_.locks);
  const WriterRef after = volume_.writers.holder(folder_id(folder));
  if (before == after) return;
  const WallTime now = volume_.store.clock().wall();
  if (before) {
    volume_.views.end(before);
    volume_.lock_ended(folder, *before);
    volume_.trace.add(folder.number, {now, before->process, "unlock", {}});
  }
  if (!after) return;
  after->path = path_of(folder);
  Indexes::abandon_commit(folder);
  volume_.trace.add(folder.number, {now, after->process, "lock", {}});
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
  const Store::Lock guard = volume_.store.lock();
  volume_.locks.cancel([&](LockKey, const auto& waiter) { return waiter.id == id; }, Outcome::interrupted);
}

void Locks::cancel_all() {
  const Store::Lock guard = volume_.store.lock();
  let_in([](const Request&) { return true; });
  volume_.locks.cancel([](LockKey, const auto&) { return true; }, Outcome::withdrawn);
}

void Locks::tick() {
  const Store::Lock guard = volume_.store.lock();
  let_in([&](const Request& request) { return request.held_until <= volume_.store.clock().now(); });
}

}  // namespace ixfs
