// One TCP connection and the session that speaks over it. Everything runs on the socket's strand.
#pragma once

#include <boost/asio/awaitable.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>

#include "replication/session.h"

namespace ixfs {

class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(boost::asio::ip::tcp::socket socket, std::unique_ptr<Session> session);

  // Runs until either side ends it, and returns why. The session is gone by then.
  boost::asio::awaitable<Error> run();
  // Any thread: the session may have something new to say.
  void wake();

 private:
  using Task = boost::asio::awaitable<void> (Connection::*)();

  void spawn(Task task);
  boost::asio::awaitable<void> read_messages();
  boost::asio::awaitable<void> write_messages();
  void end(Error why);

  boost::asio::ip::tcp::socket socket_;
  boost::asio::steady_timer ticker_;
  boost::asio::steady_timer idle_;  // Never expires; cancelled to wake the writer.
  std::unique_ptr<Session> session_;
  std::optional<Error> ended_;
};

}  // namespace ixfs
