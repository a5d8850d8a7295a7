// The readers of a bounded cache: those who have files open, and those who wait for an index to be fetched.
// Guarded by the store's mutex.
#pragma once

#include <condition_variable>
#include <list>

#include "cache/base/store_locks.h"
#include "cache/eviction/residency.h"

namespace ixfs {

// What must not be evicted.
struct InUse {
  std::set<InodeNumber> indexes;
  std::set<ObjectRef> objects;

  void add(const Version& version) {
    for (const Span& span : version.spans) objects.insert(span.object);
  }
};

class CacheReaders {
 public:
  // A waiting open fails if the source sends no message for `kSourceSilence`, or no bytes of any file for
  // `kNoProgress`.
  static constexpr Duration kSourceSilence = std::chrono::seconds(2);
  static constexpr Duration kNoProgress = std::chrono::seconds(15);

  // Each takes a thread, and some must be left for the readers of what is here.
  static constexpr std::size_t kMaxWaiters = 768;

  // Whoever calls `await`.
  struct Reader {
    std::function<void()> before_waiting;
    // Asked now and then while it waits, without the mutex.
    std::function<bool()> gone = [] { return false; };
  };

  CacheReaders(Residency& residency, Tree& tree, Clock& clock)
      : residency_(residency), tree_(tree), clock_(clock) {}

  // Returns once the index that the inode is or lies in is warm, and a file's own bytes are here. It waits
  // without the mutex. ESTALE means that the file is no more.
  Status await(StoreLock& lock, const InodeRef& inode, const Reader& reader);
  void opened(const Inode& file);
  void closed(const Inode& file);
  [[nodiscard]] bool has_open(const Inode* file) const { return open_.contains(file); }

  [[nodiscard]] bool any_waits() const { return !waiters_.empty(); }

  // Counts the waits that have begun. Any thread.
  [[nodiscard]] std::uint64_t demands() const { return demands_; }
  [[nodiscard]] std::uint64_t hits() const { return hits_; }
  [[nodiscard]] std::uint64_t misses() const { return misses_; }
  [[nodiscard]] InUse in_use() const;
  // The files that readers are waiting to open.
  [[nodiscard]] std::vector<Version> awaited() const;

  // News for those who wait.
  void note_arrivals() { changed_.notify_all(); }
  void note_bytes_coming() { bytes_came_at_ = clock_.now(); }
  void note_gone(InodeNumber index);
  // `index` is the one that the object was fetched for, or `none`.
  void note_failure(InodeNumber index, const ObjectRef& object, const Error& why);
  void set_source_here(bool here);
  // Fails every wait, now and from now on.
  void stop();

 private:
  struct Open {
    std::vector<InodeNumber> indexes;  // When it was opened: a reader outlasts its files' names.
    std::size_t handles = 0;
  };

  struct Waiter {
    InodeNumber index;
    Version own;
    std::optional<Error> failure{};
  };

  [[nodiscard]] bool is_here(const Waiter& waiter) const;
  void wait(StoreLock& lock, const Inode& inode, Waiter& waiter, const Reader& reader);

  Residency& residency_;
  Tree& tree_;
  Clock& clock_;
  std::map<const Inode*, Open> open_;
  std::list<Waiter> waiters_;
  std::condition_variable_any changed_;
  std::atomic<std::uint64_t> demands_ = 0;
  std::uint64_t hits_ = 0;
  std::uint64_t misses_ = 0;
  // A node that has just started is still connecting.
  Instant source_here_until_ = clock_.now() + kSourceSilence;
  bool stopped_ = false;
  Instant bytes_came_at_;
};

}  // namespace ixfs
