// Reads, changes and syncs the bytes of files. Any thread.
#pragma once

#include "fusefs/commits/commits.h"
#include "fusefs/rules/handles.h"
#include "fusefs/rules/index_locks.h"
#include "fusefs/rules/wal_readers.h"

namespace ixfs {

class Files {
 public:
  Files(Volume& volume, IndexLocks& index_locks, const Handles& handles, WalReaders& wal_readers,
        Authority& authority, Commits& commits)
      : volume_(volume),
        index_locks_(index_locks),
        handles_(handles),
        wal_readers_(wal_readers),
        authority_(authority),
        commits_(commits) {}

  Result<std::size_t> read(const Handle& handle, std::uint64_t offset, std::span<char> into);
  Status write(const Caller& caller, const Handle& handle, std::uint64_t offset, std::string_view bytes);
  // `handle` is null for a truncation by name.
  Status truncate(const Caller& caller, const InodeRef& file, std::uint64_t size, const Handle* handle);
  // `mode` is that of fallocate.
  Status allocate(const Caller& caller, const Handle& handle, int mode, std::uint64_t offset,
                  std::uint64_t length);
  // For SEEK_DATA and SEEK_HOLE.
  Result<std::uint64_t> seek(const Handle& handle, std::uint64_t offset, int whence);
  // For a file or a folder, which has no handle.
  Status sync(const Caller& caller, const InodeRef& inode, const Handle* handle = nullptr);
  // Has the next checkpoint record the plain files that the kernel may have written without telling us.
  void note_unseen_writes();

 private:
  // As in Change.
  struct Bytes {
    std::uint64_t offset;
    std::uint64_t end;
    std::optional<char> first_byte{};
    std::string_view written{};
  };

  // Makes one change to a file's bytes, between the checks before it and the bookkeeping after.
  Status change(Change::Kind kind, const Caller& caller, const InodeRef& file, const Handle* handle,
                const Bytes& bytes, const std::function<Status()>& make);
  void written(const Change& change) WITH_STORE_MUTEX;

  Volume& volume_;
  IndexLocks& index_locks_;
  const Handles& handles_;
  WalReaders& wal_readers_;
  Authority& authority_;
  Commits& commits_;
  const Content::BeforeLongWait step_aside_ = [this] { volume_.kernel().step_aside(); };
};

}  // namespace ixfs
