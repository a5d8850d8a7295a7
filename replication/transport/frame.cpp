#include "replication/transport/frame.h"

#include <boost/endian/conversion.hpp>

#include "cache/objects/checksum.h"

namespace ixfs {

FrameHeader frame_header(std::string_view message) {
  FrameHeader header{};
  boost::endian::store_little_u32(header.data(), static_cast<std::uint32_t>(message.size()));
  boost::endian::store_little_u64(&header[sizeof(std::uint32_t)], short_checksum(message));
  return header;
}

Result<std::size_t> message_length(const FrameHeader& header) {
  const std::size_t length = boost::endian::load_little_u32(header.data());
  if (length > kMaxMessageBytes) {
    return fail(EMSGSIZE, "it announced a message of {} bytes, and the limit is {}", length,
                kMaxMessageBytes);
  }
  return length;
}

Status check_message(const FrameHeader& header, std::string_view message) {
  if (frame_header(message) != header) return fail(EBADMSG, "a message does not match its checksum");
  return {};
}

}  // namespace ixfs
