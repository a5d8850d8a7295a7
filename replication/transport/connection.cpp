#include "replication/transport/connection.h"

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>

#include "replication/transport/frame.h"

namespace ixfs {
namespace {

namespace asio = boost::asio;

constexpr auto kNoThrow = asio::as_tuple(asio::use_awaitable);

// A message's buffer grows by this much as its bytes come, so that announcing a large one costs us nothing.
constexpr std::size_t kReadStepBytes = 512 << 10;

}  // namespace

Connection::Connection(asio::ip::tcp::socket socket, std::unique_ptr<Session> session)
    : socket_(std::move(socket)),
      ticker_(socket_.get_executor()),
      idle_(socket_.get_executor(), Instant::max()),
      session_(std::move(session)) {
  boost::system::error_code ignored;
  std::ignore = socket_.set_option(asio::ip::tcp::no_delay(true), ignored);
}

asio::awaitable<Error> Connection::run() {
  spawn(&Connection::read_messages);
  spawn(&Connection::write_messages);
  while (!ended_) {
    ticker_.expires_after(Session::kTick);
    co_await ticker_.async_wait(kNoThrow);
    if (ended_) break;
    if (const Status ticked = session_->tick(); !ticked) end(ticked.error());
    idle_.cancel();
  }
  co_return *ended_;
}

void Connection::spawn(Task task) {
  asio::co_spawn(socket_.get_executor(), (this->*task)(),
                 [self = shared_from_this()](const std::exception_ptr& thrown) {
                   try {
                     if (thrown) std::rethrow_exception(thrown);
                   } catch (const boost::system::system_error& error) {
                     const bool closed = error.code() == asio::error::eof;
                     self->end({ECONNRESET, closed ? "it closed the connection" : error.code().message()});
                   } catch (const std::exception& error) {
                     self->end({EIO, error.what()});
                   }
                 });
}

asio::awaitable<void> Connection::read_messages() {
  FrameHeader header{};
  std::string message;
  while (!ended_) {
    co_await asio::async_read(socket_, asio::buffer(header), asio::use_awaitable);
    const Result<std::size_t> length = message_length(header);
    if (!length) co_return end(length.error());
    for (std::size_t have = 0; have < *length;) {
      const std::size_t step = std::min(*length - have, kReadStepBytes);
      if (message.size() < have + step) message.resize(have + step);
      have += co_await asio::async_read(socket_, asio::buffer(&message[have], step), asio::use_awaitable);
    }
    if (ended_) co_return;
    const std::string_view bytes(message.data(), *length);
    Status received = check_message(header, bytes);
    if (received) received = session_->receive(bytes);
    if (!received) co_return end(received.error());
    idle_.cancel();
  }
}

asio::awaitable<void> Connection::write_messages() {
  while (!ended_) {
    const Result<std::optional<std::string>> next = session_->next();
    if (!next) co_return end(next.error());
    if (const std::optional<std::string>& message = *next) {
      const FrameHeader header = frame_header(*message);
      const std::array<asio::const_buffer, 2> frame{asio::buffer(header), asio::buffer(*message)};
      co_await asio::async_write(socket_, frame, asio::use_awaitable);
    } else {
      co_await idle_.async_wait(kNoThrow);
    }
  }
}

void Connection::wake() {
  asio::post(idle_.get_executor(), [self = shared_from_this()] { self->idle_.cancel(); });
}

void Connection::end(Error why) {
  if (ended_) return;
  ended_ = std::move(why);
  session_.reset();
  boost::system::error_code ignored;
  std::ignore = socket_.close(ignored);
  ticker_.cancel();
  idle_.cancel();
}

}  // namespace ixfs
