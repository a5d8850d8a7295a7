#include "replication/transport/dialer.h"

#include <boost/asio/post.hpp>
#include <boost/asio/strand.hpp>

#include "replication/transport/tasks.h"

namespace ixfs {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using namespace std::chrono_literals;

constexpr Duration kFirstBackOff = 20ms;
constexpr Duration kLongestBackOff = 1s;
constexpr Duration kConnectTime = 5s;

constexpr Duration kProbeEvery = 1s;
constexpr Duration kProbeConnectTime = 1s;
// The kernel of a frozen node still accepts connections.
constexpr Duration kProbeTime = 2s;

}  // namespace

Dialer::Dialer(asio::io_context& io, Node& node, TlsContext* keys)
    : io_(io), node_(node), keys_(keys), back_off_(asio::make_strand(io)) {
  spawn_task(back_off_.get_executor(), follow_for_ever());
  spawn_task(asio::make_strand(io), probe_for_ever());
}

void Dialer::wake() {
  // A primary has no source, and its commits need not wake a thread to find that out.
  const bool concerned = !without_source_ || !node_.source().empty();
  if (concerned && !waking_.exchange(true)) asio::post(back_off_.get_executor(), [this] { reconsider(); });
  const MutexLock lock(mutex_);
  for (const auto& [address, connection] : probes_) {
    if (connection) connection->wake();
  }
}

void Dialer::reconsider() {
  waking_ = false;
  // A session notices a new source by itself, and may have a last word for the old one.
  if (to_source_ && to_source_->has_session()) return to_source_->wake();
  if (node_.source() == source_) return;
  if (to_source_) to_source_->end({ECANCELED, "another node is the source now"});
  back_off_.cancel();
}

asio::awaitable<void> Dialer::follow_for_ever() {
  for (Duration back_off = kFirstBackOff;; back_off = std::min(back_off * 2, kLongestBackOff)) {
    without_source_ = false;
    if (const std::string source = node_.source(); std::exchange(source_, source) != source)
      back_off = kFirstBackOff;
    without_source_ = source_.empty();
    if (!source_.empty()) {
      const Instant began = std::chrono::steady_clock::now();
      const Error why = co_await follow();
      node_.lost_source(source_, why);
      if (node_.source() != source_) continue;
      if (std::chrono::steady_clock::now() - began > kLongestBackOff) back_off = kFirstBackOff;
    }
    back_off_.expires_after(back_off);
    co_await back_off_.async_wait(kNoThrow);
  }
}

asio::awaitable<Error> Dialer::follow() {
  const Result<Address> address = Address::parse(source_);
  if (!address) co_return address.error();
  to_source_ = std::make_shared<Connection>(tcp::socket(back_off_.get_executor()), keys_,
                                            [this] { return node_.follow(source_); });
  Error why = co_await to_source_->call(*address, kConnectTime);
  to_source_.reset();
  co_return why;
}

asio::awaitable<void> Dialer::probe_for_ever() {
  for (;;) {
    for (const std::string& address : node_.to_probe()) {
      if (begin_probe(address)) spawn_task(asio::make_strand(io_), probe(address));
    }
    co_await pause_for(kProbeEvery);
  }
}

bool Dialer::begin_probe(const std::string& address) {
  const MutexLock lock(mutex_);
  return probes_.try_emplace(address).second;
}

asio::awaitable<void> Dialer::probe(std::string address) {
  if (const Result<Address> parsed = Address::parse(address)) {
    const asio::any_io_executor strand = co_await asio::this_coro::executor;
    const auto connection = std::make_shared<Connection>(tcp::socket(strand), keys_,
                                                         [this, address] { return node_.probe(address); });
    {
      const MutexLock lock(mutex_);
      probes_[address] = connection;
    }
    asio::steady_timer deadline(strand, kProbeTime);
    deadline.async_wait(
        [connection](boost::system::error_code) { connection->end({ETIMEDOUT, "no answer"}); });
    const Error why = co_await connection->call(*parsed, kProbeConnectTime);
    if (why.code == EACCES || why.code == Channel::kPeerHasNoKey)
      log_.write(fmt::format("cannot ask {} who the primary is: {}", address, why.text()));
  }
  node_.probed(address);
  const MutexLock lock(mutex_);
  probes_.erase(address);
}

}  // namespace ixfs
