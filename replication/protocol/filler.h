// Keeps a bounded cache stocked: fetches the indexes that readers wait for, and evicts to make room.
// It runs on the session that also applies updates, so an index cannot change hands in the middle of one.
#pragma once

#include "cache/store.h"
#include "replication/protocol/fetcher.h"

namespace ixfs {

class Filler {
 public:
  Filler(Store& store, Fetcher& fetcher) : store_(store), fetcher_(fetcher) {}
  Filler(const Filler&) = delete;
  Filler& operator=(const Filler&) = delete;
  ~Filler();

  void heard_source();
  // Has the next `work` look at everything, and try again what the source did not have.
  void look_again();
  // Cheap unless there is something to do. True if it gave the fetcher more.
  bool work();

 private:
  Store& store_;
  Fetcher& fetcher_;
  bool active_ = true;  // Until it finds that the store holds everything.
  bool due_ = true;
  std::uint64_t demands_seen_ = 0;
  std::uint64_t bytes_seen_ = 0;
  std::map<InodeNumber, std::size_t> outstanding_;  // By index.
  std::set<ObjectId> fetching_;
  std::set<ObjectId> failed_;
};

}  // namespace ixfs
