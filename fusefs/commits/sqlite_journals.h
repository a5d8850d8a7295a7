// Spares SQLite the cost of its rollback journals. SQLite syncs a journal so that a crash can restore the
// database as the transaction found it, but the catalog holds that version anyway. So a journal that a
// connection creates for a transaction is made transient, and for as long as it is:
//
//   - checkpoints record the database as it was before the transaction, and no journal;
//   - an fsync of the journal does nothing, and one of the database only stages its bytes, along with the
//     journal's if those are many.
//
// The end of the transaction then makes it durable, in one checkpoint. Whenever the two files may be needed
// for anything else, or the journal outlives its transaction, the journal is recorded like any file, and
// fsyncs have their usual effect.
#pragma once

#include "fusefs/commits/commit_rule.h"
#include "fusefs/commits/sqlite_locks.h"

namespace ixfs {

class SqliteJournals final : public CommitRule {
 public:
  SqliteJournals(Volume& volume, const LockTable& lock_table) : volume_(volume), locks_(lock_table) {}

  Result<PendingCommit> before(StoreLock& lock, const Change& change) override WITH_STORE_MUTEX;
  void after(const Change& change) override WITH_STORE_MUTEX;

 private:
  Status sync_database(StoreLock& lock, const InodeRef& database, const InodeRef& journal) WITH_STORE_MUTEX;
  // Has the next checkpoint record both as they are.
  void record(Inode& database, Inode& journal) WITH_STORE_MUTEX;

  Volume& volume_;
  const SqliteLocks locks_;
};

}  // namespace ixfs
