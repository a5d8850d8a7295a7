#include "fusefs/commits/sqlite_journals.h"

#include "fusefs/commits/super_journal.h"

namespace ixfs {
namespace {

using Kind = Change::Kind;

}  // namespace

Result<PendingCommit> SqliteJournals::before(StoreLock& /*lock*/, const Change& change) {
  if (change.kind != Kind::sync || !change.folder) return PendingCommit{};
  const InodeRef database =
      change.file->state.database() ? change.file : database_with_journal(*change.folder, change.name);
  const InodeRef journal = database ? transient_journal_of(*database) : nullptr;
  if (!journal) return PendingCommit{};

  const bool in_use = locks_.has_writer(*database);
  if (in_use && change.file == journal) return PendingCommit{.found = true};
  if (in_use && database->state.in_transaction(Transaction::journalled)) {
    return PendingCommit{[this, database, journal](StoreLock& lock)
                             WITH_STORE_MUTEX { return sync_database(lock, database, journal); },
                         true};
  }
  record(*database, *journal);
  return PendingCommit{};
}

// The commit of a transaction over several databases is the removal of its super-journal, which may be on
// another filesystem. So this is the last call that is sure to come before it.
Status SqliteJournals::sync_database(StoreLock& lock, const InodeRef& database, const InodeRef& journal) {
  Committer& committer = volume_.store().committer();
  const bool commits_elsewhere = TRY(lock.unlocked([&]() -> Result<bool> {
    volume_.kernel().step_aside();
    TRY(volume_.acknowledger().await_admission());
    TRY(committer.stage(*database));
    // It may outlive its transaction, and then every commit would wait while a checkpoint synced it.
    if (journal->content->size() >= kLargeChangeBytes) TRY(committer.stage(*journal));
    return may_name_super_journal(*journal->content);
  }));
  if (!commits_elsewhere && transient_journal_of(*database)) return {};
  record(*database, *journal);
  return lock.unlocked([&]() -> Status {
    TRY(committer.stage(*journal));
    return committer.sync(database);
  });
}

void SqliteJournals::after(const Change& change) {
  if ((change.kind != Kind::create && change.kind != Kind::open_to_write) || !change.folder) return;
  const InodeRef database = database_with_journal(*change.folder, change.name);
  if (!database || !change.file->content || journal_of(*database) != change.file ||
      is_local_write(*change.file))
    return;
  if (!locks_.has_writer(*database)) {
    if (change.file->state.transient()) record(*database, *change.file);
  } else if (change.kind == Kind::create && !database->state.in_transaction()) {
    change.file->state.begin_transient();
  }
}

void SqliteJournals::record(Inode& database, Inode& journal) {
  volume_.tree().begin_recording(journal);
  volume_.tree().touch(database);
}

}  // namespace ixfs
