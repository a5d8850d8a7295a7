#include "fusefs/commits/commits.h"

#include "fusefs/commits/commit_files.h"
#include "fusefs/commits/log_commit.h"
#include "fusefs/commits/sqlite_journals.h"
#include "fusefs/commits/sqlite_transactions.h"
#include "fusefs/commits/sqlite_wal.h"

namespace ixfs {
namespace {

// It is no commit, and none of SQLite's doing. Its caller may hold only a stripe of the store's mutex.
bool is_routine(const Change& change) {
  using Kind = Change::Kind;
  constexpr std::array kKinds{Kind::create, Kind::open_to_write, Kind::sync, Kind::close, Kind::unlink};
  return std::ranges::count(kKinds, change.kind) > 0 &&
         is_data_file(change.name, change.traits, change.file.get());
}

}  // namespace

Commits::Commits(Volume& volume, const Handles& handles, const LockTable& lock_table, Writers& writers,
                 Authority& authority)
    : volume_(volume), quiet_folder_(volume, writers) {
  rules_.push_back(std::make_unique<CommitByRename>(volume, writers, authority));
  rules_.push_back(std::make_unique<CommitByLink>(volume, writers, authority));
  rules_.push_back(std::make_unique<CommitBySync>(volume, writers, authority));
  rules_.push_back(std::make_unique<LogCommit>(volume));
  rules_.push_back(std::make_unique<SqliteWal>(volume, lock_table));
  rules_.push_back(std::make_unique<SqliteTransactions>(volume, handles, lock_table, authority));
  rules_.push_back(std::make_unique<SqliteJournals>(volume, lock_table));
}

Result<PendingCommit> Commits::before(StoreLock& lock, const Change& change) {
  if (is_routine(change)) return PendingCommit{};
  StoreLock::assert_whole();
  for (const auto& rule : rules_) {
    Result<PendingCommit> commit = rule->before(lock, change);
    if (!commit || commit->found) return commit;
  }
  return PendingCommit{};
}

void Commits::follow_role() {
  for (const auto& rule : rules_) rule->follow_role();
}

void Commits::after(const Change& change) {
  if (!is_routine(change)) {
    StoreLock::assert_whole();
    for (const auto& rule : rules_) rule->after(change);
  }
  quiet_folder_.after(change);
  volume_.note_unsaved(change);
}

bool Commits::resume_log(StoreLock& lock, const InodeRef& log) {
  return std::ranges::any_of(rules_,
                             [&](const auto& rule) WITH_STORE_MUTEX { return rule->resume_log(lock, log); });
}

}  // namespace ixfs
