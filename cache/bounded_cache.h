// The bounded cache: on a replica that lists the whole volume, which indexes have their bytes here.
//
// An index, or a SQLite database, goes by its inode number. It is *warm* if all that is published of it is
// here, and is then kept current. The catalog names the *cold* ones, whose objects are trusted for nothing.
// Plain files are always here. Guarded by the store's mutex.
#pragma once

#include <condition_variable>
#include <functional>
#include <list>

#include "cache/catalog/ledger.h"
#include "cache/tree/retired.h"
#include "cache/tree/tree.h"

namespace ixfs {

class BoundedCache {
 public:
  using Lock = std::unique_lock<std::mutex>;

  // An open fails once the source has been silent for the first, or has sent no bytes for the second.
  static constexpr Duration kSourceSilence = std::chrono::seconds(2);
  static constexpr Duration kNoProgress = std::chrono::seconds(15);

  struct Figures {
    std::optional<std::uint64_t> limit;
    std::uint64_t bytes = 0;
    std::size_t warm = 0;
    std::size_t cold = 0;
    std::uint64_t hits = 0;
    std::uint64_t misses = 0;
    std::uint64_t evictions = 0;
  };

  // What is to be fetched, and for which index; `none` for a file that is in no commit any more.
  struct Lack {
    InodeNumber index;
    Span span;
  };

  // One round of changes to what is here.
  struct Turnover {
    std::map<InodeNumber, bool> cold;  // For the catalog, which must have it before any file goes.
    std::vector<ObjectRef> evicted;
    std::vector<Lack> lacking;
  };

  // With no limit, a store that has cold indexes fetches them all.
  BoundedCache(const Ledger& ledger, Tree& tree, Retired& retired, Clock& clock, std::optional<std::uint64_t> limit)
      : ledger_(ledger), tree_(tree), retired_(retired), clock_(clock), limit_(limit) {}

  // Such a node can neither acknowledge nor be the primary.
  [[nodiscard]] bool partial() const { return limit_ || !ledger_.cold().empty(); }
  [[nodiscard]] Figures figures() const;
  // Whether its commits are listed here without being fetched.
  [[nodiscard]] bool skips(InodeNumber index) const {
    return limit_ && index != InodeNumber::none && !warm_.contains(index) && !wanted_.contains(index);
  }

  // For the store. The first finds the indexes that those changes leave cold, and fails if a plain file lacks
  // its bytes. The second takes stock once they are made.
  [[nodiscard]] Result<std::map<InodeNumber, bool>> chilled_by(const Changes& changes) const;
  void follow(const std::set<InodeNumber>& indexes);
  [[nodiscard]] std::set<InodeNumber> indexes_in(const Changes& changes) const;

  // For readers. Returns once the index that the inode is or lies in is warm, and a file's own bytes are here.
  // If it must wait, which it does without the mutex, it says so first. ESTALE means that the file is no more.
  Status await(Lock& lock, const InodeRef& inode, const std::function<void()>& before_waiting);
  void opened(const Inode& file);
  void closed(const Inode& file);

  // For the connection to the source.
  [[nodiscard]] std::uint64_t demands() const { return demands_; }
  void heard_source(bool bytes_came);
  void lost_source();
  Turnover plan();
  void finish(const Turnover& turnover, const Status& recorded);
  void could_not_fetch(const Lack& lack, const Error& why);

 private:
  struct Warm {
    std::uint64_t bytes = 0;
    Instant used_at;
  };

  struct Waiter {
    InodeNumber index;
    Version own;
    std::optional<Error> failure{};
  };

  [[nodiscard]] InodeNumber index_of(const Inode& inode) const;
  [[nodiscard]] std::vector<RecordRef> records_of(InodeNumber index) const;
  [[nodiscard]] bool is_here(const Waiter& waiter) const;
  void make_room(std::uint64_t coming_bytes, Turnover& turnover);
  void set_warm(InodeNumber index);
  void set_cold(InodeNumber index);

  const Ledger& ledger_;
  Tree& tree_;
  Retired& retired_;
  Clock& clock_;
  const std::optional<std::uint64_t> limit_;

  std::map<InodeNumber, Warm> warm_;
  std::set<InodeNumber> wanted_;
  std::map<const Inode*, std::size_t> open_;
  std::list<Waiter> waiters_;
  std::condition_variable changed_;
  std::atomic<std::uint64_t> demands_ = 0;
  Figures figures_;
  // A node that has just started is still connecting.
  std::optional<Instant> heard_at_ = clock_.now();
  Instant bytes_came_at_;
};

}  // namespace ixfs
