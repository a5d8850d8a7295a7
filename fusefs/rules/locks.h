// The operations on locks, and what a lock means: that its holder writes an index, or reads a database.
// Any thread.
#pragma once

#include "fusefs/rules/volume.h"

namespace ixfs {

class Locks {
 public:
  // A database's readers may keep its next commit from showing for the first of these. Then new readers are
  // held off until the others are done, for at most the second.
  static constexpr Duration kPostponeFreely = std::chrono::milliseconds(100);
  static constexpr Duration kHoldOffReaders = std::chrono::seconds(1);

  explicit Locks(Volume& volume) : volume_(volume) {}

  // Of a lock, the caller gives the mode, the range, the owner's token and whether it is a flock.
  std::optional<Lock> conflict(const Handle& handle, Lock lock);
  void set(const Caller& caller, Handle& handle, Lock lock, bool wait, Parked request);
  // A process has closed one of its descriptors of the file.
  void flush(Handle& handle, std::uint64_t owner);
  // With the store's mutex: the last descriptor of this open file is closed.
  void release(Handle& handle);

  // Fences the writer of the index that `inode` is or lies in, and only then frees its lock.
  Status break_lock(const Caller& caller, const InodeRef& inode);

  // With the store's mutex: if the node has stopped taking changes, fences every writer and frees its lock.
  void follow_tenure();

  void cancel(WaitId id);
  void cancel_all();
  void tick();

 private:
  struct Request {
    Handle* handle;
    Lock lock;
    bool wait;
    Parked parked;
    Instant held_until{};
  };

  Status admit_writer(Store::Lock& guard, const Caller& caller, Handle& handle);
  bool hold_off(Request& request);
  void carry_out(Request request);
  void changed(const Handle& handle);
  void follow_writer(Inode& folder);
  void fence_all_writers();
  void hide_successors();
  void take_lock_from(Inode& folder, const Writer& ousted);
  void let_in(const std::function<bool(const Request&)>& choose);

  Volume& volume_;
  std::uint64_t tenure_ = 0;
  bool was_replica_ = false;
  std::list<Request> held_off_;
  std::map<const Inode*, Instant> postponed_since_;
};

}  // namespace ixfs
