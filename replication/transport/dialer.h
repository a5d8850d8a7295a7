// Makes a node's own connections: the one to its source, and those that ask other nodes who the primary is.
// Any thread.
#pragma once

#include <boost/asio/io_context.hpp>

#include "cache/base/mutex.h"
#include "replication/node.h"
#include "replication/transport/connection.h"
#include "replication/transport/quiet_log.h"

namespace ixfs {

class Dialer {
 public:
  // `keys` may be null. It begins when `io` runs.
  Dialer(boost::asio::io_context& io, Node& node, TlsContext* keys);

  // The source may have changed, or a session may have something new to say.
  void wake();

 private:
  boost::asio::awaitable<void> follow_for_ever();
  boost::asio::awaitable<Error> follow();
  void reconsider();

  boost::asio::awaitable<void> probe_for_ever();
  // False if one is under way already.
  bool begin_probe(const std::string& address);
  boost::asio::awaitable<void> probe(std::string address);

  boost::asio::io_context& io_;
  Node& node_;
  TlsContext* const keys_;
  QuietLog log_{log::Level::warning};
  std::atomic<bool> waking_ = false;
  std::atomic<bool> without_source_ = false;  // As of its last look.

  // These belong to the timer's strand.
  boost::asio::steady_timer back_off_;
  std::string source_;
  std::shared_ptr<Connection> to_source_;

  Mutex mutex_;  // Taken after the store's.
  std::map<std::string, std::shared_ptr<Connection>> probes_
      ABSL_GUARDED_BY(mutex_);  // Null until it has begun.
};

}  // namespace ixfs
