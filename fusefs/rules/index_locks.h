// Decides how much of the store's mutex a call takes. Most of an engine's calls create, open, measure,
// close or delete a *data file*: a write-once file with one name, for which `is_data_file` holds. On the
// primary, in an index that has a commit, those take only the stripe of the index's folder. All else takes
// the whole mutex. store_locks.h says what may be done under a stripe, and a call that finds that it must do
// more widens its lock before it changes anything.
#pragma once

#include "fusefs/rules/read_views.h"
#include "fusefs/rules/writers.h"

namespace ixfs {

class IndexLocks {
 public:
  IndexLocks(Volume& volume, const Writers& writers, const ReadViews& read_views)
      : volume_(volume), writers_(writers), read_views_(read_views) {}

  // For a call on that name, whether or not a file has it.
  StoreLock for_name(const Inode& folder, const std::string& name)
      ABSL_EXCLUSIVE_LOCK_FUNCTION(kStoreMutex) ABSL_NO_THREAD_SAFETY_ANALYSIS;
  StoreLock for_file(const Inode& file)
      ABSL_EXCLUSIVE_LOCK_FUNCTION(kStoreMutex) ABSL_NO_THREAD_SAFETY_ANALYSIS;

 private:
  [[nodiscard]] bool is_calm(const Inode& folder) const WITH_STORE_MUTEX;

  Volume& volume_;
  const Writers& writers_;
  const ReadViews& read_views_;
};

}  // namespace ixfs
