#include "fusefs/commits/commits.h"

#include "fusefs/commits/commit_files.h"
#include "fusefs/commits/log_commit.h"
#include "fusefs/commits/quiet_folder.h"
#include "fusefs/commits/sqlite_journals.h"
#include "fusefs/commits/sqlite_transactions.h"
#include "fusefs/commits/sqlite_wal.h"

namespace ixfs {

Commits::Commits(Volume& volume, const Handles& handles, const LockTable& lock_table, Writers& writers,
                 Authority& authority)
    : volume_(volume) {
  rules_.push_back(std::make_unique<CommitByRename>(volume, writers, authority));
  rules_.push_back(std::make_unique<CommitByLink>(volume, writers, authority));
  rules_.push_back(std::make_unique<CommitBySync>(volume, writers, authority));
  rules_.push_back(std::make_unique<LogCommit>(volume));
  rules_.push_back(std::make_unique<SqliteWal>(volume, lock_table));
  rules_.push_back(std::make_unique<SqliteTransactions>(volume, handles, lock_table, authority));
  rules_.push_back(std::make_unique<SqliteJournals>(volume, lock_table));
  rules_.push_back(std::make_unique<QuietFolder>(volume, writers));
}

Result<PendingCommit> Commits::before(StoreLock& lock, const Change& change) {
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
  for (const auto& rule : rules_) rule->after(change);
  volume_.note_unsaved(change);
}

bool Commits::resume_log(StoreLock& lock, const InodeRef& log) {
  return std::ranges::any_of(rules_,
                             [&](const auto& rule) WITH_STORE_MUTEX { return rule->resume_log(lock, log); });
}

}  // namespace ixfs
