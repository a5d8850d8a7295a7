#include "fusefs/commits/sqlite_transactions.h"

#include "fusefs/commits/super_journal.h"

namespace ixfs {
namespace {

using Kind = Change::Kind;

// The database whose journal the change is to, or null.
InodeRef database_of(const Change& change) {
  return change.folder ? database_with_journal(*change.folder, change.name) : nullptr;
}

Link database_name_of(const Change& journal) {
  return Link{journal.folder.get(), journal.name}.without(kJournalSuffix);
}

// Whether a transaction is open that the journal's end would commit. A database with several names may have
// old journals beside the others.
bool ends_with_journal(const Inode& database, const InodeRef& journal) {
  const InodeRef in_use = journal_of(database);
  return database.state.in_transaction(Transaction::journalled) && (!in_use || in_use == journal);
}

}  // namespace

Result<PendingCommit> SqliteTransactions::before(StoreLock& lock, const Change& change) {
  if (change.changes_bytes()) return before_write(lock, change);
  if (change.kind == Kind::unlink) return before_unlink(change);
  if (change.kind == Kind::lock) follow_locks(*change.file);
  const bool lets_go = change.kind == Kind::unlock || change.kind == Kind::close;
  const bool ends = change.kind == Kind::sync || (lets_go && volume_.store().writable());
  return ends && change.file->state.in_transaction(Transaction::unjournalled) ? commit_of({change.file})
                                                                              : PendingCommit{};
}

void SqliteTransactions::after(const Change& change) {
  if (change.kind == Kind::create || change.kind == Kind::open_to_write) recognise(change);
  if (change.kind == Kind::unlock) follow_locks(*change.file);
  if (change.gives_name() || change.takes_name()) follow_names(change);
}

Result<PendingCommit> SqliteTransactions::before_write(StoreLock& lock, const Change& change) {
  if (const InodeRef database = database_of(change); database && change.first_byte) {
    if (*change.first_byte != 0) TRY(begin(lock, change, database, Transaction::journalled));
    if (*change.first_byte == 0 && ends_with_journal(*database, change.file)) return commit_of({database});
  }
  const Inode& file = *change.file;
  if (change.kind != Kind::write || !file.locked || !change.folder || !change.traits.plain() ||
      file.state.in_transaction(Transaction::unjournalled) || is_being_journalled(file))
    return PendingCommit{};
  // With a write-ahead log, this is a checkpoint and no transaction.
  if (locks_.exclusive(file) && !change.folder->folder->contains(change.name + std::string(kWalSuffix))) {
    set_database(*change.file, true);
    TRY(begin(lock, change, change.file, Transaction::unjournalled));
  }
  return PendingCommit{};
}

PendingCommit SqliteTransactions::before_unlink(const Change& change) {
  if (const InodeRef database = database_of(change)) return before_unlink_of_journal(change, database);
  if (!is_super_journal(change.name)) return {};
  std::vector<InodeRef> databases;
  for (const InodeRef& file : handles_.files()) {
    const InodeRef journal =
        file->state.in_transaction(Transaction::journalled) ? journal_of(*file) : nullptr;
    if (journal && names_super_journal(*journal->content, change.name)) databases.push_back(file);
  }
  return databases.empty() ? PendingCommit{} : commit_of(std::move(databases));
}

PendingCommit SqliteTransactions::before_unlink_of_journal(const Change& change, const InodeRef& database) {
  if (!database->state.in_transaction(Transaction::journalled)) return {};
  // SQLite closes its journal before it removes it, and keeps its lock.
  if (is_locked_by_writer(*database) && !has_open_journal(*database)) return commit_of({database});
  if (!ends_with_journal(*database, change.file)) return {};
  // An open does not say by which name it came, so a journal counts as in use under any that it keeps.
  const Link removed{change.folder.get(), change.name};
  for (const Link& kept : change.file->links) {
    if (kept == removed || database_with_journal(*kept.folder, kept.name) != database) continue;
    volume_.tree().put_first(*database, kept.without(kJournalSuffix));
    return {};
  }
  return commit_of({database});
}

bool SqliteTransactions::is_locked_by_writer(const Inode& database) const {
  return locks_.reserved(database) || locks_.keeps_readers_out(database);
}

// Fails unless enough replicas are in sync and answer. The end of a transaction cannot be refused, and while
// it waits for them, the kernel keeps the folder locked against every other database in it.
Status SqliteTransactions::begin(StoreLock& lock, const Change& change, const InodeRef& database,
                                 Transaction kind) {
  // A connection changes its journal_mode only between transactions.
  if (database->state.in_transaction() && !database->state.in_transaction(kind)) end(*database);
  Acknowledger& acknowledger = volume_.acknowledger();
  const std::uint64_t roll_call = database->state.in_transaction() ? 0 : acknowledger.begin_roll_call();
  if (roll_call != 0) volume_.store().names().announce();
  // What is published must be the database as the transaction found it, to show meanwhile and to roll back
  // to.
  if (!database->state.in_transaction() && (roll_call != 0 || !volume_.store().names().durable(*database))) {
    TRY(lock.unlocked([&]() -> Status {
      volume_.kernel().step_aside();
      TRY(acknowledger.await_admission());
      if (roll_call != 0) TRY(acknowledger.await_roll_call(roll_call));
      return volume_.store().committer().sync(database);
    }));
    TRY(authority_.authorise(change));
  }
  if (kind == Transaction::journalled) volume_.tree().put_first(*database, database_name_of(change));
  database->state.begin_transaction(kind);
  return {};
}

PendingCommit SqliteTransactions::commit_of(std::vector<InodeRef> databases) {
  const auto make = [this, databases = std::move(databases)](StoreLock& lock) WITH_STORE_MUTEX -> Status {
    for (const InodeRef& database : databases) end(*database);
    if (!volume_.store().writable()) return fail(ESTALE, "this node has stopped taking changes");
    const std::uint64_t epoch = volume_.store().catalog().header().position.epoch;
    return lock.unlocked([&]() -> Status {
      volume_.kernel().step_aside();
      for (const InodeRef& database : databases) {
        TRY(volume_.store().committer().sync(database));
        TRY(acknowledge(volume_, epoch, database->number));
      }
      return {};
    });
  };
  return {make, true};
}

void SqliteTransactions::end(Inode& database) {
  database.state.end_transaction();
  // A journal that stays is a file like any other.
  if (const InodeRef journal = journal_of(database); journal && journal->state.transient())
    volume_.tree().begin_recording(*journal);
  volume_.tree().touch(database);
}

// A file is a database if its journal is opened while someone has reserved it for writing.
void SqliteTransactions::recognise(const Change& journal) {
  const InodeRef file = journal.folder ? journalled_by(*journal.folder, journal.name) : nullptr;
  if (!file || volume_.replica() || !traits_of(*file).plain() || !locks_.reserved(*file)) return;
  set_database(*file, true);
  volume_.tree().put_first(*file, database_name_of(journal));
}

void SqliteTransactions::set_database(Inode& file, bool is_database) {
  if (file.state.database() == is_database) return;
  file.state.set_database(is_database);
  volume_.tree().touch(file);
  for (const auto& [folder, name] : file.links)
    volume_.tree().touch(Key{folder->number, name + std::string(kJournalSuffix)});
}

// A journal is one only by its name, so a rename of either file ends that, and may make it a plain file.
void SqliteTransactions::follow_names(const Change& change) {
  const std::string journal_name = change.name + std::string(kJournalSuffix);
  if (const InodeRef journal = change.folder->child(journal_name)) volume_.tree().begin_recording(*journal);
  for (const InodeRef& database : {change.file, database_of(change)}) {
    if (!database || !database->state.database()) continue;
    const InodeRef journal = journal_of(*database);
    const bool hot = journal && journal_is_live(*journal->content);
    if (!hot && database->state.in_transaction(Transaction::journalled)) end(*database);
    // A crashed database and its journal were moved one after the other. No whole state of it is known any
    // more, so both travel as they are.
    if (hot && !database->state.in_transaction()) set_database(*database, false);
  }
}

// Deals with a transaction whose writer has let go without ending it.
void SqliteTransactions::follow_locks(Inode& database) {
  if (!database.state.in_transaction() || is_locked_by_writer(database)) return;
  // The next connection would roll it back, but on a node that takes no changes that one could only fail.
  if (!volume_.store().writable()) return volume_.store().names().roll_back(database);
  if (database.state.in_transaction(Transaction::unjournalled)) end(database);
}

}  // namespace ixfs
