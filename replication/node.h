// A node's part in replication, without sockets: it makes sessions and sums up their health. Any thread.
// It must outlive its sessions.
#pragma once

#include "cache/objects/scrubber.h"
#include "cache/store.h"
#include "replication/board.h"
#include "replication/roles/bearings.h"
#include "replication/roles/in_sync.h"
#include "replication/throttle.h"

namespace ixfs {

class Node {
 public:
  // `source` is the node that a replica follows, until a steward says otherwise.
  Node(Store& store, Scrubber& scrubber, std::string name, std::string source = {})
      : store_(store),
        scrubber_(scrubber),
        name_(std::move(name)),
        bearings_(store, std::move(source)),
        in_sync_(store.clock()) {}

  // For a connection from a replica.
  std::unique_ptr<Session> serve();
  // The address to follow now; empty for none. The store's listeners are told when it changes.
  [[nodiscard]] std::string source() const { return bearings_.source(); }
  // For the connection to the source. There is one at a time, and it ends once the source is another.
  std::unique_ptr<Session> follow(std::string address);
  // The connection to the source could not be made, or has ended.
  void lost_source(const std::string& address, const Error& why);

  // The nodes to ask who the primary is, since one of them may have become it.
  std::vector<std::string> to_scout();
  std::unique_ptr<Session> scout(std::string address);
  // The attempt has ended, in whatever way.
  void scouted(const std::string& address);

  // For catching up and sending ahead, in each direction. Before any session starts; 0 is no limit.
  void limit_rate(std::uint64_t bytes_per_second) {
    sending_rate_.set_rate(bytes_per_second);
    fetching_rate_.set_rate(bytes_per_second);
  }

  // Takes the store's mutex.
  NodeStatus status();
  // The records of that folder that are pinned for a replica, each with the replica's name.
  std::vector<std::pair<RecordRef, std::string>> sending(InodeNumber folder);

  Store& store() { return store_; }
  Scrubber& scrubber() { return scrubber_; }
  Board& board() { return board_; }
  Throttle& sending_rate() { return sending_rate_; }
  Throttle& fetching_rate() { return fetching_rate_; }
  Bearings& bearings() { return bearings_; }
  InSync& in_sync() { return in_sync_; }
  [[nodiscard]] const std::string& name() const { return name_; }

 private:
  void judge_role(NodeStatus& status);
  void judge_source(NodeStatus& status, const Board::Source& source);
  void judge_replica(NodeStatus& status, const Board::Replica& replica);

  Store& store_;
  Scrubber& scrubber_;
  const std::string name_;
  Bearings bearings_;
  InSync in_sync_;
  Throttle sending_rate_{store_.clock()};
  Throttle fetching_rate_{store_.clock()};
  Board board_;
};

}  // namespace ixfs
