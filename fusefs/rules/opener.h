// Opens and closes files, and chooses for each handle how the kernel moves its bytes. Any thread.
#pragma once

#include "fusefs/rules/backing.h"
#include "fusefs/rules/files.h"
#include "fusefs/rules/locks.h"
#include "fusefs/rules/names.h"
#include "fusefs/rules/read_views.h"

namespace ixfs {

class Opener {
 public:
  // A replica verifies an object up to this size before it first serves it. A larger one would make a restart
  // wait for the whole index to be read, and is left to the scrubber.
  static constexpr std::uint64_t kVerifyAtOpenBytes = 256 << 20;

  struct Created {
    Entry entry;
    Handle* handle;
  };

  Opener(Volume& volume, IndexLocks& index_locks, Handles& handles, ReadViews& read_views,
         WalReaders& wal_readers, Writers& writers, Authority& authority, Commits& commits, Names& names,
         Locks& locks, Files& files)
      : volume_(volume),
        index_locks_(index_locks),
        handles_(handles),
        read_views_(read_views),
        wal_readers_(wal_readers),
        writers_(writers),
        authority_(authority),
        commits_(commits),
        names_(names),
        locks_(locks),
        files_(files) {}

  // A handle lives until `release`.
  Result<Created> create(const Caller& caller, const InodeRef& folder, const std::string& name, mode_t mode,
                         int flags);
  Result<Handle*> open(const Caller& caller, const InodeRef& inode, int flags);
  // Takes over a handle that the last daemon of this mount gave out.
  Handle& resume(Handle handle) WITH_STORE_MUTEX;
  // `closing` is called under the store's mutex, when the file has its last size and the handle still exists.
  void release(Handle& handle, const std::function<void()>& closing = [] {});

 private:
  // `backing` may have been prepared for the file.
  Result<Handle*> open_locked(const Caller& caller, const InodeRef& inode, int flags, bool created,
                              Backing& backing) WITH_STORE_MUTEX;
  // Whether a first handle with these flags is one that passthrough suits.
  [[nodiscard]] bool may_pass_through(Traits traits, int flags) const;
  void verify(const Caller& caller, const Inode& file);
  Status fetch(StoreLock& lock, const Caller& caller, const InodeRef& file,
               Backing& backing) WITH_STORE_MUTEX;
  Status admit_writer(const Caller& caller, const InodeRef& inode, int flags) WITH_STORE_MUTEX;
  // `oldest` is the first of the file's other handles, or null.
  Status choose_path(Handle& handle, const Handle* oldest, Traits traits, Backing& backing);
  void note_lock_file(Handle& handle, const Handle* oldest) WITH_STORE_MUTEX;

  Volume& volume_;
  IndexLocks& index_locks_;
  Handles& handles_;
  ReadViews& read_views_;
  WalReaders& wal_readers_;
  Writers& writers_;
  Authority& authority_;
  Commits& commits_;
  Names& names_;
  Locks& locks_;
  Files& files_;
};

}  // namespace ixfs
