// The commits of a SQLite database that is not in WAL mode. A database is known by SQLite's locks on it, and
// its changes are kept from the replicas from the start of each transaction to its end:
//
//   journal_mode              begins when                     ends when
//   DELETE, TRUNCATE, PERSIST  the journal's header is written  the journal is unlinked, emptied or cleared
//   MEMORY, OFF                the database is first written    the database is synced or unlocked
//
// A transaction over several databases ends for them all when its super-journal is unlinked.
#pragma once

#include "fusefs/commits/commit_rule.h"
#include "fusefs/commits/sqlite_locks.h"
#include "fusefs/rules/handles.h"

namespace ixfs {

class SqliteTransactions final : public CommitRule {
 public:
  SqliteTransactions(Volume& volume, const Handles& handles, const LockTable& lock_table,
                     Authority& authority)
      : volume_(volume), handles_(handles), locks_(lock_table), authority_(authority) {}

  Result<PendingCommit> before(StoreLock& lock, const Change& change) override WITH_STORE_MUTEX;
  void after(const Change& change) override WITH_STORE_MUTEX;

 private:
  Result<PendingCommit> before_write(StoreLock& lock, const Change& change) WITH_STORE_MUTEX;
  PendingCommit before_unlink(const Change& change) WITH_STORE_MUTEX;
  PendingCommit before_unlink_of_journal(const Change& change, const InodeRef& database) WITH_STORE_MUTEX;
  [[nodiscard]] bool is_locked_by_writer(const Inode& database) const;
  Status begin(StoreLock& lock, const Change& change, const InodeRef& database,
               Transaction kind) WITH_STORE_MUTEX;
  PendingCommit commit_of(std::vector<InodeRef> databases);
  void end(Inode& database) WITH_STORE_MUTEX;

  void recognise(const Change& journal) WITH_STORE_MUTEX;
  void set_database(Inode& file, bool is_database) WITH_STORE_MUTEX;
  void follow_names(const Change& change) WITH_STORE_MUTEX;
  void follow_locks(Inode& database) WITH_STORE_MUTEX;

  Volume& volume_;
  const Handles& handles_;
  const SqliteLocks locks_;
  Authority& authority_;
};

}  // namespace ixfs
