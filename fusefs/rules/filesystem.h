// The filesystem's rules, callable without a mount. docs/semantics.md states them.
#pragma once

#include "fusefs/rules/lookups.h"
#include "fusefs/rules/metadata.h"
#include "fusefs/rules/opener.h"
#include "fusefs/rules/renamer.h"
#include "fusefs/rules/restorer.h"

namespace ixfs {

struct Filesystem {
  Filesystem(Store& store, Processes& processes, Kernel& kernel, Acknowledger& acknowledger,
             Refusals& refusals, bool has_local_writes = false)
      : volume(store, processes, kernel, acknowledger),
        refusals(refusals),
        local_writes(volume, has_local_writes) {
    store.names().set_kernel(&kernel);
    store.names().listen(this, [this]() WITH_STORE_MUTEX {
      writers.follow_role();
      commits.follow_role();
      wal_readers.follow_store();
    });
  }
  Filesystem(const Filesystem&) = delete;
  Filesystem& operator=(const Filesystem&) = delete;
  ~Filesystem() {
    volume.store().names().listen(this, nullptr);
    volume.store().names().set_kernel(nullptr);
  }

  [[nodiscard]] const InodeRef& root() { return volume.store().names().root(); }

  // As Store::tick, for the filesystem's own timers.
  Instant tick() {
    const Instant due = locks.tick();
    const StoreLock lock = volume.store().lock();
    read_views.expire(volume.store().clock().now());
    return std::min({due, writers.tick(), volume.follow_saves(), snapshot_folders.tick(),
                     read_views.empty() ? kNever : kSoon});
  }

  // Publishes all that was done before, but for what a writer has yet to commit.
  Status publish_all() {
    files.note_unseen_writes();
    return volume.store().committer().publish_all();
  }

  // Takes one step of a round of Dormancy. False if none is due.
  bool put_some_to_sleep() {
    std::optional<std::vector<InodeRef>> held;
    {
      const StoreLock lock = volume.store().lock();
      held = volume.store().names().put_some_to_sleep();
    }
    if (held) volume.kernel().let_go(*held);
    return held.has_value();
  }

  Volume volume;
  Refusals& refusals;

  // What the operations share, guarded by the store's mutex. Each is given only to those that use it.
  Handles handles ABSL_GUARDED_BY(kStoreMutex);
  LockTable lock_table ABSL_GUARDED_BY(kStoreMutex);
  ReadViews read_views ABSL_GUARDED_BY(kStoreMutex);
  SnapshotFolders snapshot_folders{volume, handles};
  Writers writers{volume, lock_table};
  IndexLocks index_locks{volume, writers, read_views};
  LocalWrites local_writes;
  Authority authority{volume, writers, local_writes, refusals};
  Commits commits{volume, handles, lock_table, writers, authority};
  WalReaders wal_readers{volume, handles, lock_table, commits};

  // The operations, by family.
  Names names{volume, index_locks, writers, local_writes, authority, commits};
  Renamer renamer{volume, writers, local_writes, authority, commits};
  Lookups lookups{volume, index_locks, read_views, snapshot_folders, wal_readers, writers};
  Locks locks{volume, lock_table, wal_readers, writers, authority, commits};
  Files files{volume, index_locks, handles, wal_readers, authority, commits};
  Opener opener{volume,    index_locks, handles, read_views, wal_readers, writers,
                authority, commits,     names,   locks,      files};
  Metadata metadata{volume, index_locks, authority, files};
  Restorer restorer{volume, handles, writers, authority, commits};
};

}  // namespace ixfs
