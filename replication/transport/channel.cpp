#include "replication/transport/channel.h"

#include <netinet/tcp.h>

#include <boost/asio/connect.hpp>

#include "replication/transport/tasks.h"

namespace ixfs {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;

constexpr std::size_t kHandshakeReadBytes = 2 << 10;
constexpr std::size_t kReadBytes = 256 << 10;
// The kernel would queue megabytes that it cannot send yet, and a commit's messages would wait behind them.
constexpr int kMaxUnsentBytes = 128 << 10;

}  // namespace

asio::awaitable<Status> Channel::connect(Address address) {
  boost::system::error_code error;
  std::vector<tcp::endpoint> endpoints{{asio::ip::make_address(address.host, error), address.port}};
  // Lookups take turns on one thread, so a number stays out of their queue.
  if (error) {
    tcp::resolver resolver(socket_.get_executor());
    const std::string port = std::to_string(address.port);
    const auto [failed, found] = co_await resolver.async_resolve(address.host, port, kNoThrow);
    if (failed) co_return fail(EHOSTUNREACH, "cannot connect: {}", failed.message());
    endpoints.assign(found.begin(), found.end());
  }
  if (closed_) co_return fail(ECANCELED);
  const auto [failed, reached] = co_await asio::async_connect(socket_, endpoints, kNoThrow);
  if (failed) co_return fail(ECONNREFUSED, "cannot connect: {}", failed.message());
  co_return Status();
}

asio::awaitable<Status> Channel::begin(Tls::Side side) {
  boost::system::error_code ignored;
  std::ignore = socket_.set_option(tcp::no_delay(true), ignored);
  ::setsockopt(socket_.native_handle(), IPPROTO_TCP, TCP_NOTSENT_LOWAT, &kMaxUnsentBytes,
               sizeof kMaxUnsentBytes);
  if (!keys_) co_return Status();
  co_return co_await shake_hands(side);
}

asio::awaitable<Status> Channel::shake_hands(Tls::Side side) {
  tls_.emplace(*keys_, side);
  received_.resize(kHandshakeReadBytes);
  for (std::string first_bytes; may_be_tls(first_bytes);) {
    const Result<bool> done = tls_->shake_hands();
    tls_->take_output(sending_);
    co_await send(sending_, {});
    if (!done) co_return Failure(done.error());
    if (*done) co_return Status();
    const Result<std::size_t> count = co_await receive(received_);
    if (!count && side == Tls::Side::client)
      co_return fail(ECONNRESET,
                     "it closed the connection before TLS began; check that it has --key-file too");
    if (!count) co_return Failure(count.error());
    const std::string_view bytes(received_.data(), *count);
    if (first_bytes.size() < 2) first_bytes += bytes.substr(0, 2);
    tls_->give_input(bytes);
  }
  tls_.reset();
  co_return fail(kPeerHasNoKey, "it does not use a key, and this node does; give both the same --key-file");
}

asio::awaitable<Result<std::size_t>> Channel::read_some(std::span<char> into) {
  if (!tls_) co_return co_await receive(into);
  for (;;) {
    Result<std::size_t> count = tls_->decrypt(into);
    if (!count || *count > 0) co_return count;
    received_.resize(std::max(received_.size(), std::min(into.size(), kReadBytes)));
    count = co_await receive(received_);
    if (!count) co_return count;
    tls_->give_input({received_.data(), *count});
  }
}

asio::awaitable<Result<std::size_t>> Channel::receive(std::span<char> into) {
  const auto [error, count] =
      co_await socket_.async_read_some(asio::buffer(into.data(), into.size()), kNoThrow);
  // Chance decides between these two, and one fault should read the same each time.
  if (error == asio::error::eof || error == asio::error::connection_reset)
    co_return fail(ECONNRESET, "it closed the connection");
  if (error) co_return fail(ECONNRESET, "{}", error.message());
  heard_anything_ = true;
  co_return count;
}

asio::awaitable<bool> Channel::write(std::string_view head, std::string_view tail) {
  if (!tls_) co_return co_await send(head, tail);
  if (!tls_->encrypt(head) || !tls_->encrypt(tail)) {
    close();
    co_return false;
  }
  tls_->take_output(sending_);
  co_return co_await send(sending_, {});
}

// Not async_write, which offers the kernel 64 KiB at a time.
asio::awaitable<bool> Channel::send(std::string_view head, std::string_view tail) {
  while (!head.empty() || !tail.empty()) {
    const std::array<asio::const_buffer, 2> parts{asio::buffer(head), asio::buffer(tail)};
    const auto [error, count] = co_await socket_.async_write_some(parts, kNoThrow);
    if (error) co_return false;
    const std::size_t of_head = std::min(count, head.size());
    head.remove_prefix(of_head);
    tail.remove_prefix(count - of_head);
  }
  co_return true;
}

void Channel::close() {
  closed_ = true;
  boost::system::error_code ignored;
  std::ignore = socket_.close(ignored);
}

}  // namespace ixfs
