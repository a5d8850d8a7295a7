// All the ways of committing, asked in turn.
#pragma once

#include "fusefs/commits/commit_rule.h"
#include "fusefs/commits/quiet_folder.h"
#include "fusefs/rules/handles.h"

namespace ixfs {

class Commits {
 public:
  Commits(Volume& volume, const Handles& handles, const LockTable& lock_table, Writers& writers,
          Authority& authority);

  // As in CommitRule. The first rule that finds a commit has it.
  Result<PendingCommit> before(StoreLock& lock, const Change& change) WITH_STORE_MUTEX;
  void after(const Change& change) WITH_STORE_MUTEX;
  void follow_role() WITH_STORE_MUTEX;
  // False if no rule follows that log.
  bool resume_log(StoreLock& lock, const InodeRef& log) WITH_STORE_MUTEX;

 private:
  Volume& volume_;
  std::vector<std::unique_ptr<CommitRule>> rules_;
  QuietFolder quiet_folder_;
};

}  // namespace ixfs
