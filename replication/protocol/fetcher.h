// Gets objects from a peer: asks for what is lacking, writes it, verifies it and makes it durable.
#pragma once

#include <deque>
#include <functional>

#include "cache/objects/object_store.h"
#include "replication/protocol/messages.h"

namespace ixfs {

class Fetcher {
 public:
  struct Job {
    ObjectId id;     // As the peer knows it.
    ObjectRef into;  // Whatever its file already holds is not fetched again, unless it proves wrong.
    Seal seal;
    // Called once, from `settle`. ENOENT means that the peer no longer has the object.
    std::function<void(const Status&)> done;
    bool background = false;  // No other job waits to be synced with it.
  };

  void add(Job job) { waiting_.push_back(std::move(job)); }

  // False if there is nothing to ask or tell.
  bool next(wire::Message& message);
  // These fail only if the peer breaks the protocol.
  Status take(const wire::Chunk& chunk);
  Status take(const wire::Unavailable& unavailable);
  // Starts waiting jobs, and ends those that have all their bytes. Call after `add` and `take`.
  void settle();

  [[nodiscard]] std::uint64_t bytes_fetched() const { return bytes_fetched_; }

 private:
  struct Transfer {
    Job job;
    std::uint64_t at = 0;
    std::uint64_t asked_to = 0;
    bool resumed = false;  // It began from bytes that nobody has verified.
    Status outcome{};
  };

  void start(Job job);
  void go_on(std::uint64_t ticket);
  Status verify(Transfer& transfer);
  void sync_finished();

  std::deque<Job> waiting_;
  std::map<std::uint64_t, Transfer> active_;
  std::vector<std::uint64_t> to_ask_;
  std::vector<Transfer> finished_;
  std::vector<ObjectId> doubts_;
  std::uint64_t last_ticket_ = 0;
  std::uint64_t bytes_fetched_ = 0;
};

}  // namespace ixfs
