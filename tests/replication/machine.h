// A host on the fake network: its node, its connections, and the background work of its daemon. One thread.
#pragma once

#include <list>

#include "fake_socket.h"
#include "replication/node.h"
#include "support/client.h"

namespace ixfs::test {

class Machine {
 public:
  Machine(std::string called, Machine* follows, Host::Options options, const MemoryDisk::Image& image);

  Status stop();
  // Ends the daemon with no warning, and leaves that on the disk.
  void crash(const MemoryDisk::Image& left);
  Status start();
  // Closes the connection to the source, and makes the next one to another, or to none.
  void follow(Machine* other);

  // One tick's worth of housekeeping, timers and reconnecting.
  void tick(const NetworkHook& hook);
  // Takes one message from each connection, and sends all that there is room for. False if none moved.
  bool exchange(const NetworkHook& hook);

  [[nodiscard]] bool running() const { return node_ != nullptr; }
  [[nodiscard]] bool awake() const { return running() && !frozen; }
  [[nodiscard]] std::uint64_t starts() const { return starts_; }
  [[nodiscard]] Machine* source() const { return source_; }
  [[nodiscard]] Node& node() const { return *node_; }
  [[nodiscard]] NodeStatus status() const { return node_->status(); }
  [[nodiscard]] ObjectStore& objects() const { return host.store().objects(); }
  [[nodiscard]] const Ledger& ledger() const { return host.store().ledger(); }

  const std::string name;
  Host host;
  const Client searcher{host, "searcher"};
  Route route;
  bool frozen = false;
  std::uint64_t scrub_bytes_per_tick = 0;

 private:
  void start_node();
  void stop_node();
  void connect(const NetworkHook& hook);
  void lose_source(const Error& why);
  // Closes those for which `act` fails.
  void for_each_socket(const std::function<Status(FakeSocket&)>& act);

  Machine* source_;
  std::uint64_t starts_ = 0;
  std::unique_ptr<Node> node_;
  std::optional<FakeSocket> to_source_;
  std::list<FakeSocket> to_replicas_;
  Instant reconnect_at_;
};

}  // namespace ixfs::test
