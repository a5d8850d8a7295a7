// The namespace: the tree of inodes, the retired names, and all else that a reader of this node can see.
// It owns *the store's mutex*, which guards all of them, and which is never held across a sync.
#pragma once

#include <condition_variable>

#include "cache/base/mutex.h"
#include "cache/commit/drafts.h"
#include "cache/commit/large_files.h"
#include "cache/commit/tree_updater.h"
#include "cache/eviction/bounded_cache.h"
#include "cache/tree/dormancy.h"

namespace ixfs {

class Namespace {
 public:
  // For this long a database's readers may hold up its newest commit. Then health names them, and a promotion
  // stops waiting for them.
  static constexpr Duration kReadersPatience = std::chrono::seconds(1);

  struct Options {
    Duration grace;
    Profiles profiles;
    std::optional<std::uint64_t> cache_bytes;
    Dormancy::Options dormancy;
  };

  Namespace(ObjectStore& objects, const Catalog& catalog, Clock& clock, const Options& options);

  StoreLock lock() ABSL_EXCLUSIVE_LOCK_FUNCTION(kStoreMutex) ABSL_NO_THREAD_SAFETY_ANALYSIS {
    return StoreLock(mutex_);
  }
  StoreLock lock(Stripe stripe, absl::FunctionRef<bool()> suffices)
      ABSL_EXCLUSIVE_LOCK_FUNCTION(kStoreMutex) ABSL_NO_THREAD_SAFETY_ANALYSIS {
    return {mutex_, stripe, suffices};
  }
  [[nodiscard]] const InodeRef& root() const ABSL_NO_THREAD_SAFETY_ANALYSIS {
    return tree_.root();
  }  // It never changes.
  // Waits, without the mutex, until a checkpoint or a write has ended.
  void await_progress(StoreLock& lock) WITH_STORE_MUTEX { progressed_.wait(lock); }
  void note_progress() { progressed_.notify_all(); }

  Tree& tree() WITH_STORE_MUTEX { return tree_; }
  Retired& retired() WITH_STORE_MUTEX { return retired_; }
  Indexes& indexes() WITH_STORE_MUTEX { return indexes_; }
  Drafts& drafts() WITH_STORE_MUTEX { return drafts_; }
  LargeFiles& large_files() WITH_STORE_MUTEX { return large_files_; }
  BoundedCache& cache() WITH_STORE_MUTEX { return cache_; }
  KernelCache& kernel() WITH_STORE_MUTEX { return *kernel_; }
  // It is atomic, so that a replica can look without the mutex.
  [[nodiscard]] std::uint64_t cache_demands() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    return cache_.readers().demands();
  }

  // Whether the catalog has the inode as it is now.
  [[nodiscard]] bool durable(const Inode& inode) const WITH_STORE_MUTEX {
    return !inode.state.deferred() && inode.changed_at <= durable_changes_;
  }
  // The tree counts its changes. A checkpoint has saved all of them up to this count.
  void note_durable(std::uint64_t changes) WITH_STORE_MUTEX { durable_changes_ = changes; }
  [[nodiscard]] std::uint64_t durable_changes() const WITH_STORE_MUTEX { return durable_changes_; }
  // As Dormancy::step.
  std::optional<std::vector<InodeRef>> put_some_to_sleep() WITH_STORE_MUTEX {
    return dormancy_.step(durable_changes_);
  }
  [[nodiscard]] Instant next_round_of_sleep() const WITH_STORE_MUTEX { return dormancy_.next_round(); }
  // The incarnation of an index or a database. After a fork, it differs from what other nodes show.
  [[nodiscard]] Incarnation incarnation(const Inode& inode) const;

  // Makes the tree show records that the catalog has.
  void show(const Changes& changes, TreeUpdater::Past past) WITH_STORE_MUTEX;
  void invalidate_names(const std::vector<Key>& keys) WITH_STORE_MUTEX;
  // Ends the graces that have run out, or that a disk which is short of space cannot afford.
  void expire_names(Disk& disk) WITHOUT_STORE_MUTEX;
  [[nodiscard]] Instant next_expiry() const WITH_STORE_MUTEX;

  // A database's readers have gone, so it can show its newest commit.
  void show_postponed(Inode& database) WITH_STORE_MUTEX;
  // Whether readers have been holding up some database's newest commit for less than `kReadersPatience`.
  [[nodiscard]] bool awaits_readers() WITH_STORE_MUTEX;
  // Ends a transaction that can no longer commit, with the database as it is published and the journal empty.
  void roll_back(Inode& database) WITH_STORE_MUTEX;

  // Calls every listener. Use it after the catalog, the role, the offers or health have changed.
  void announce() WITH_STORE_MUTEX;
  // `announce` calls each listener, under the mutex. `who` is any address that tells listeners apart, and a
  // null listener is removed.
  void listen(const void* who, std::function<void()> listener);
  // The cache to invalidate when the tree changes without a request, or null.
  void set_kernel(KernelCache* kernel);
  void set_observer(TreeObserver* observer) WITH_STORE_MUTEX {
    tree_.set_observer(observer);
    retired_.set_observer(observer);
  }

 private:
  StoreMutex mutex_;
  const Catalog& catalog_;
  Clock& clock_;

  std::condition_variable_any progressed_;
  Tree tree_ ABSL_GUARDED_BY(kStoreMutex);
  Retired retired_ ABSL_GUARDED_BY(kStoreMutex);
  Indexes indexes_ ABSL_GUARDED_BY(kStoreMutex);
  Drafts drafts_ ABSL_GUARDED_BY(kStoreMutex);
  LargeFiles large_files_ ABSL_GUARDED_BY(kStoreMutex);
  BoundedCache cache_ ABSL_GUARDED_BY(kStoreMutex);
  Dormancy dormancy_ ABSL_GUARDED_BY(kStoreMutex);
  std::uint64_t durable_changes_ ABSL_GUARDED_BY(kStoreMutex) = 0;
  KernelCache no_kernel_;
  KernelCache* kernel_ ABSL_GUARDED_BY(kStoreMutex) = &no_kernel_;
  std::map<const void*, std::function<void()>> listeners_ ABSL_GUARDED_BY(kStoreMutex);
};

}  // namespace ixfs
