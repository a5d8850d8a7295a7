// The store's two mutexes, as Clang's thread-safety analysis knows them. Many classes reach each of them by
// different references, which the analysis cannot tell are the same. So each mutex has a name, which holds
// no state, and a function says by that name what it needs. docs/design.md has the order of locks.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "cache/base/mutex.h"

namespace ixfs {

class ABSL_LOCKABLE MutexName{};

inline constexpr MutexName kStoreMutex;
inline constexpr MutexName kCatalogMutex;

#define WITH_STORE_MUTEX ABSL_EXCLUSIVE_LOCKS_REQUIRED(::ixfs::kStoreMutex)
#define WITH_CATALOG_MUTEX ABSL_EXCLUSIVE_LOCKS_REQUIRED(::ixfs::kCatalogMutex)
#define WITHOUT_STORE_MUTEX ABSL_LOCKS_EXCLUDED(::ixfs::kStoreMutex)

class ABSL_SCOPED_LOCKABLE CatalogLock : public MutexLock<Mutex> {
 public:
  explicit CatalogLock(Mutex& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(kCatalogMutex) : MutexLock(mutex) {}
  ~CatalogLock() ABSL_UNLOCK_FUNCTION() = default;
};

// The store's mutex is made of *stripes*, and each folder belongs to one of them. Most code holds the whole
// mutex, which is all the stripes, and may then use anything that the mutex guards.
//
// The commonest calls on an index hold only its folder's stripe, so that those on different indexes run in
// parallel; IndexLocks says which. Such a call may change only that folder and those of its files that have
// no other name. It may read what changes only under the whole mutex. Any table of the volume's that it
// changes has a mutex of its own for that purpose.
using Stripe = std::uint8_t;
constexpr Stripe kStripes = 16;

class StoreMutex {
  friend class StoreLock;
  struct alignas(64) InOwnCacheLine {
    std::mutex mutex;
  };
  std::vector<InOwnCacheLine> stripes_{kStripes};
};

class ABSL_SCOPED_LOCKABLE StoreLock {
 public:
  explicit StoreLock(StoreMutex& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(kStoreMutex) : mutex_(mutex) { lock(); }
  // Takes that stripe, and goes on to the whole mutex unless `suffices` then says that there is no need.
  StoreLock(StoreMutex& mutex, Stripe stripe, absl::FunctionRef<bool()> suffices)
      ABSL_EXCLUSIVE_LOCK_FUNCTION(kStoreMutex);
  StoreLock(const StoreLock&) = delete;
  StoreLock& operator=(const StoreLock&) = delete;
  ~StoreLock() ABSL_UNLOCK_FUNCTION() { unlock(); }

  // Trades a stripe for the whole mutex. Other threads may come in between.
  void widen();
  // Runs `work` without the mutex, and then takes the whole of it. What it guards may have changed by then.
  auto unlocked(const auto& work) ABSL_NO_THREAD_SAFETY_ANALYSIS {
    unlock();
    const absl::Cleanup relock = [this] { lock(); };
    return work();
  }

  // Clang cannot tell a stripe from the whole mutex. So what a stripe is not enough for asserts this, and
  // every test checks it, with no need for a race.
  static void assert_whole();

  // The two halves of `unlocked`, for std::condition_variable_any alone.
  void unlock();
  void lock();

 private:
  StoreMutex& mutex_;
  std::optional<Stripe> only_;
};

}  // namespace ixfs
