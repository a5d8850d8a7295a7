#include "replication/transport/frame.h"

#include <boost/endian/conversion.hpp>
#include <cstring>

#include "cache/objects/checksum.h"

namespace ixfs {
namespace {

// How far a read may go past the frame in hand: enough for many small ones, and little to move afterwards.
constexpr std::size_t kReadAheadBytes = 8 << 10;

}  // namespace

FrameHeader frame_header(std::string_view message) {
  FrameHeader header{};
  boost::endian::store_little_u32(header.data(), static_cast<std::uint32_t>(message.size()));
  boost::endian::store_little_u64(&header[sizeof(std::uint32_t)], short_checksum(message));
  return header;
}

Result<std::size_t> message_length(const FrameHeader& header, std::size_t limit) {
  const std::size_t length = boost::endian::load_little_u32(header.data());
  if (length > limit) {
    return fail(EMSGSIZE, "it announced a message of {} bytes, and the limit is {}", length, limit);
  }
  return length;
}

Status check_message(const FrameHeader& header, std::string_view message) {
  if (frame_header(message) != header) return fail(EBADMSG, "a message does not match its checksum");
  return {};
}

std::span<char> FrameDecoder::space() {
  if (begin_ > 0) std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
  end_ -= std::exchange(begin_, 0);
  const std::size_t wanted = awaited_ + kReadAheadBytes;
  if (buffer_.size() < std::min(wanted, end_ + kReadAheadBytes))
    buffer_.resize(std::min(wanted, 2 * end_ + kReadAheadBytes));
  return {buffer_.data() + end_, std::min(wanted, buffer_.size()) - end_};
}

Result<std::optional<std::string_view>> FrameDecoder::next(std::size_t limit) {
  const std::string_view bytes = unread();
  FrameHeader header{};
  if (bytes.size() < header.size()) return std::optional<std::string_view>();
  std::memcpy(header.data(), bytes.data(), header.size());
  const std::size_t length = TRY(message_length(header, limit));
  awaited_ = header.size() + length;
  if (bytes.size() < awaited_) return std::optional<std::string_view>();
  const std::string_view message = bytes.substr(header.size(), length);
  TRY(check_message(header, message));
  begin_ += std::exchange(awaited_, 0);
  return std::optional(message);
}

}  // namespace ixfs
