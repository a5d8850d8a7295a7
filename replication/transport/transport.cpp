#include "replication/transport/transport.h"

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/connect.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <thread>

#include "cache/log.h"
#include "replication/transport/connection.h"

namespace ixfs {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using namespace std::chrono_literals;

constexpr auto kNoThrow = asio::as_tuple(asio::use_awaitable);

// Sessions wait for the disk on these threads, so one slow disk call holds up one connection.
constexpr int kThreads = 4;
constexpr Duration kFirstBackOff = 20ms;
constexpr Duration kLongestBackOff = 1s;
constexpr Duration kConnectTimeout = 5s;

class AsioTransport final : public Transport {
 public:
  explicit AsioTransport(Node& node) : node_(node) {}
  AsioTransport(const AsioTransport&) = delete;
  AsioTransport& operator=(const AsioTransport&) = delete;

  ~AsioTransport() override {
    node_.store().listen(this, nullptr);
    io_.stop();
    threads_.clear();
    connections_.clear();
  }

  Status listen(const Address& address, bool insecure) {
    try {
      const tcp::endpoint endpoint = *tcp::resolver(io_).resolve(address.host, std::to_string(address.port));
      if (!insecure && !endpoint.address().is_loopback()) {
        return fail(EACCES,
                    "anyone who can reach {} could read the whole volume: listen on 127.0.0.1, or give "
                    "--insecure on a network that you trust",
                    address.text());
      }
      spawn(accept(tcp::acceptor(io_, endpoint)));
      return {};
    } catch (const boost::system::system_error& error) {
      return fail(EADDRNOTAVAIL, "cannot listen on {}: {}; give another address to --listen", address.text(),
                  error.code().message());
    }
  }

  void follow(const Address& address) { spawn(follow_for_ever(address)); }

  void start() override {
    node_.store().listen(this, [this] {
      const std::scoped_lock lock(mutex_);
      for (const auto& connection : connections_) connection->wake();
    });
    for (int i = 0; i < kThreads; ++i) threads_.emplace_back([this] { io_.run(); });
  }

 private:
  void spawn(asio::awaitable<void> task) { spawn(asio::make_strand(io_), std::move(task)); }

  static void spawn(const asio::any_io_executor& strand, asio::awaitable<void> task) {
    asio::co_spawn(strand, std::move(task), [](const std::exception_ptr& thrown) {
      try {
        if (thrown) std::rethrow_exception(thrown);
      } catch (const std::exception& error) {
        log::error("replication failed: {}", error.what());
      }
    });
  }

  static asio::awaitable<void> pause(Duration duration) {
    asio::steady_timer timer(co_await asio::this_coro::executor, duration);
    co_await timer.async_wait(kNoThrow);
  }

  asio::awaitable<void> accept(tcp::acceptor acceptor) {
    for (;;) {
      const asio::any_io_executor strand = asio::make_strand(io_);
      tcp::socket socket(strand);
      const auto [error] = co_await acceptor.async_accept(socket, kNoThrow);
      if (error) {
        co_await pause(100ms);
        continue;
      }
      const std::scoped_lock lock(mutex_);
      if (connections_.size() >= kMaxConnections) {
        log_seldom(fmt::format("a connection was turned away: there are {} already", kMaxConnections));
        continue;
      }
      boost::system::error_code ignored;
      const std::string peer = socket.remote_endpoint(ignored).address().to_string();
      auto connection = std::make_shared<Connection>(std::move(socket), node_.serve());
      connections_.insert(connection);
      spawn(strand, serve(std::move(connection), peer));
    }
  }

  asio::awaitable<void> serve(std::shared_ptr<Connection> connection, std::string peer) {
    const Error why = co_await connection->run();
    const std::scoped_lock lock(mutex_);
    connections_.erase(connection);
    log_seldom(fmt::format("the connection from {} has ended: {}", peer, why.text()));
  }

  // A peer that is refused comes back every second. Needs `mutex_`.
  void log_seldom(const std::string& line) {
    const Instant now = std::chrono::steady_clock::now();
    if (line == last_line_ && now - last_line_at_ < 1min) return;
    log::info("{}", last_line_ = line);
    last_line_at_ = now;
  }

  asio::awaitable<void> follow_for_ever(Address address) {
    for (Duration back_off = kFirstBackOff;; back_off = std::min(back_off * 2, kLongestBackOff)) {
      const Instant began = std::chrono::steady_clock::now();
      Error why;
      try {
        auto connection = std::make_shared<Connection>(co_await connect(address), node_.follow());
        why = co_await connection->run();
      } catch (const boost::system::system_error& error) {
        const bool late = error.code() == asio::error::operation_aborted;
        why = {ECONNREFUSED, "cannot connect: " + (late ? "no answer" : error.code().message())};
      } catch (const std::exception& error) {
        why = {EIO, error.what()};
      }
      node_.lost_source(why);
      if (std::chrono::steady_clock::now() - began > kLongestBackOff) back_off = kFirstBackOff;
      co_await pause(back_off);
    }
  }

  static asio::awaitable<tcp::socket> connect(Address address) {
    const asio::any_io_executor strand = co_await asio::this_coro::executor;
    tcp::resolver resolver(strand);
    const std::string port = std::to_string(address.port);
    const auto endpoints = co_await resolver.async_resolve(address.host, port, asio::use_awaitable);
    const auto socket = std::make_shared<tcp::socket>(strand);
    asio::steady_timer deadline(strand, kConnectTimeout);
    deadline.async_wait([socket](boost::system::error_code cancelled) {
      if (!cancelled) std::ignore = socket->close(cancelled);
    });
    co_await asio::async_connect(*socket, endpoints, asio::use_awaitable);
    co_return std::move(*socket);
  }

  Node& node_;
  asio::io_context io_;
  std::vector<std::jthread> threads_;

  std::mutex mutex_;                                   // Taken after the store's.
  std::set<std::shared_ptr<Connection>> connections_;  // From replicas.
  std::string last_line_;
  Instant last_line_at_;
};

}  // namespace

Result<std::unique_ptr<Transport>> Transport::open(Node& node, const Options& options) {
  auto transport = std::make_unique<AsioTransport>(node);
  if (options.listen) TRY(transport->listen(*options.listen, options.insecure));
  if (options.follow) transport->follow(*options.follow);
  return std::unique_ptr<Transport>(std::move(transport));
}

}  // namespace ixfs
