// Group commit: callers who need a checkpoint wait in line, and the first of them makes one for all who are
// waiting. Any thread. No other mutex is taken under this one.
#pragma once

#include <condition_variable>
#include <list>

#include "cache/base/store_locks.h"
#include "cache/commit/checkpoint.h"

namespace ixfs {

class CommitQueue {
 public:
  // If a checkpoint had company, the next begins only after a rest as long as that one took, up to this.
  // Those who would have just missed it then share it, and need not wait for the one after.
  static constexpr Duration kLongestRest = std::chrono::milliseconds(5);

  // What one caller asks of a checkpoint, besides the plain changes so far. Each may be null.
  struct Request {
    const Commit* commit = nullptr;
    const Inode* needed = nullptr;  // A file that is being fsynced.
    const Inode* scope = nullptr;   // No large file at or below this may lag.
    DraftCopies copies{};
    Status outcome = fail(EIO, "its checkpoint was broken off");
  };
  // It has at most one commit of each index.
  using Group = std::vector<Request*>;

  // Returns the request's outcome. `save` sets the outcomes of a group, on one of its members' threads.
  Status submit(Request request, const std::function<void(const Group&)>& save) WITHOUT_STORE_MUTEX;

  // Those in the group that is being saved are counted too.
  [[nodiscard]] std::size_t waiting() const;

 private:
  struct Waiter {
    Request request;
    bool chosen = false;
    bool done = false;
    std::condition_variable turn{};
  };

  Group choose_group() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void dismiss_group() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  mutable Mutex mutex_;
  Instant rest_until_ ABSL_GUARDED_BY(mutex_);
  std::list<Waiter*> line_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace ixfs
