// Lets SQLite read a database in WAL mode on a replica or in a pin. What is published there is the whole
// database, with no log. A connection that looks for the log and the wal-index finds two empty, read-only
// files, which are in no listing. SQLite then locks the wal-index for each transaction, and caches no page
// from one to the next. So that lock, and not the one on the database, says when a commit may be shown.
//
// Guarded by the store's mutex.
#pragma once

#include <map>
#include <set>

#include "fusefs/commits/commits.h"
#include "fusefs/commits/sqlite_locks.h"

namespace ixfs {

class WalReaders {
 public:
  WalReaders(Volume& volume, const Handles& handles, const LockTable& lock_table, Commits& commits)
      : volume_(volume), handles_(handles), lock_table_(lock_table), commits_(commits) {}

  // The empty file that stands for that name, or null. It may let go of the mutex.
  InodeRef find(StoreLock& lock, const Inode& folder, const std::string& name) WITH_STORE_MUTEX;
  // The same for a connection that had it from the last daemon of this mount.
  InodeRef resume(const InodeRef& database, bool wal_index) WITH_STORE_MUTEX;
  // The database that one of those empty files belongs to. For any other file, the file itself.
  [[nodiscard]] InodeRef database_of(const InodeRef& file) const WITH_STORE_MUTEX;
  // What is locked while a transaction reads the database.
  [[nodiscard]] LockKey read_lock_of(const Inode& database) const WITH_STORE_MUTEX;
  // Amends the first bytes of a database, as they were just read. One that leaves WAL mode is shown in that
  // mode while it has such readers, since their locks would hide the transactions of any others.
  void show_header(const Inode& database, std::span<char> start) WITH_STORE_MUTEX;

  // The file has lost a lock or a handle.
  void let_go(const InodeRef& file) WITH_STORE_MUTEX;
  // After a promotion the empty files become the real ones, so that their readers see what is written here.
  // If a log arrives as a plain file, or the database gets a new inode, they are disconnected.
  void follow_store() WITH_STORE_MUTEX;

 private:
  struct View {
    InodeRef database;
    InodeRef wal;
    InodeRef wal_index;
    bool header_amended = false;
    std::set<Key> names{};  // Those of the database by which its readers have come, as far as is known.

    // Whether a log has arrived that its readers would have to read.
    [[nodiscard]] bool misses_log() const;
  };

  [[nodiscard]] bool may_begin(const Inode& database) const WITH_STORE_MUTEX;
  void begin(const InodeRef& database) WITH_STORE_MUTEX;
  View end(const Inode& database) WITH_STORE_MUTEX;
  bool make_real(const View& view) WITH_STORE_MUTEX;

  Volume& volume_;
  const Handles& handles_;
  const LockTable& lock_table_;
  Commits& commits_;
  std::map<const Inode*, View> views_ ABSL_GUARDED_BY(kStoreMutex);          // By database.
  std::map<const Inode*, InodeRef> databases_ ABSL_GUARDED_BY(kStoreMutex);  // By empty file.
};

}  // namespace ixfs
