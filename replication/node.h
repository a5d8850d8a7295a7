// A node's part in replication, without sockets: it makes sessions and sums up their health. Any thread.
// It must outlive its sessions.
#pragma once

#include "cache/objects/scrubber.h"
#include "cache/store.h"
#include "replication/board.h"
#include "replication/session.h"

namespace ixfs {

class Node {
 public:
  // `source` is how messages name the node that a replica follows.
  Node(Store& store, Scrubber& scrubber, std::string name, std::string source = {})
      : store_(store), scrubber_(scrubber), name_(std::move(name)), source_(std::move(source)) {}

  // For a connection from a replica.
  std::unique_ptr<Session> serve();
  // For the connection to the source. There is one at a time.
  std::unique_ptr<Session> follow();
  // The connection to the source could not be made, or has ended.
  void lost_source(const Error& why);

  // Takes the store's mutex.
  NodeStatus status();
  // The records of that folder that are pinned for a replica, each with the replica's name.
  std::vector<std::pair<RecordRef, std::string>> sending(InodeNumber folder);

  Store& store() { return store_; }
  Scrubber& scrubber() { return scrubber_; }
  Board& board() { return board_; }
  [[nodiscard]] const std::string& name() const { return name_; }

 private:
  void judge_source(NodeStatus& status, const Board::Source& source);
  void judge_replica(NodeStatus& status, const Board::Replica& replica);

  Store& store_;
  Scrubber& scrubber_;
  const std::string name_;
  const std::string source_;
  Board board_;
};

}  // namespace ixfs
