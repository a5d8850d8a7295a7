// A message on a byte stream: its length (4 bytes) and XXH3-64 checksum (8 bytes), little-endian, then
// itself.
#pragma once

#include <array>
#include <cstdint>

#include "cache/result.h"

namespace ixfs {

constexpr std::size_t kMaxMessageBytes = 4 << 20;

using FrameHeader = std::array<unsigned char, 12>;

FrameHeader frame_header(std::string_view message);
Result<std::size_t> message_length(const FrameHeader& header);
Status check_message(const FrameHeader& header, std::string_view message);

}  // namespace ixfs
