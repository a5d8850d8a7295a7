// Finding and listing names. Besides what is in the tree, a caller may find a retired name, a stand-in, or on
// a replica, a table of the commit that it is opening or an empty log for a database. Any thread.
#pragma once

#include "fusefs/rules/index_locks.h"
#include "fusefs/rules/read_views.h"
#include "fusefs/rules/snapshot_folders.h"
#include "fusefs/rules/wal_readers.h"
#include "fusefs/rules/writers.h"

namespace ixfs {

class Lookups {
 public:
  struct Listed {
    std::string name;
    std::uint64_t number;
    mode_t type;
  };
  using Listing = std::vector<Listed>;

  Lookups(Volume& volume, IndexLocks& index_locks, ReadViews& read_views, SnapshotFolders& snapshot_folders,
          WalReaders& wal_readers, Writers& writers)
      : volume_(volume),
        index_locks_(index_locks),
        read_views_(read_views),
        snapshot_folders_(snapshot_folders),
        wal_readers_(wal_readers),
        writers_(writers) {}

  Result<Entry> lookup(const Caller& caller, const InodeRef& folder, const std::string& name);
  // The folder at one moment, with "." and "..".
  Result<Listing> list(const Caller& caller, const InodeRef& folder);
  // To open a folder. Gives what to list if the folder is replaced before it is read.
  Result<Listing> open_folder(const InodeRef& folder);

 private:
  InodeRef find_live(const Caller& caller, const Inode& folder, const std::string& name) WITH_STORE_MUTEX;
  InodeRef find_stand_in(const Caller& caller, const Inode& folder, const std::string& name) WITH_STORE_MUTEX;
  bool shows(const Retired::Name& retired, const Caller& caller, const Inode& folder,
             Intent intent) WITH_STORE_MUTEX;
  [[nodiscard]] bool may_enter_copy(const Caller& caller, const Inode& folder) const WITH_STORE_MUTEX;

  Volume& volume_;
  IndexLocks& index_locks_;
  ReadViews& read_views_;
  SnapshotFolders& snapshot_folders_;
  WalReaders& wal_readers_;
  Writers& writers_;
};

}  // namespace ixfs
