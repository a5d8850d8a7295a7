// Carries a node's sessions over TCP, on threads of its own. Destroying it closes every connection.
#pragma once

#include <memory>

#include "replication/node.h"
#include "replication/transport/address.h"

namespace ixfs {

class Transport {
 public:
  static constexpr std::size_t kMaxConnections = 256;

  struct Options {
    std::optional<Address> listen;
    std::optional<Address> follow;
    bool insecure = false;  // Whether it may listen on more than loopback.
  };

  // Fails if it cannot listen.
  static Result<std::unique_ptr<Transport>> open(Node& node, const Options& options);

  virtual ~Transport() = default;

  // A source that cannot be reached is tried for ever, with back-off.
  virtual void start() = 0;
};

}  // namespace ixfs
