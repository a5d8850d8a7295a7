#include <cstring>

#include "fuzz/targets.h"
#include "replication/transport/frame.h"

namespace ixfs::test {
namespace {

std::string framed(std::string_view message) {
  const FrameHeader header = frame_header(message);
  return std::string(header.begin(), header.end()).append(message);
}

struct Decoded {
  std::string frames{};
  std::string error{};

  bool operator==(const Decoded&) const = default;
};

Decoded decode(std::string_view stream, std::size_t step) {
  FrameDecoder decoder;
  Decoded decoded;
  for (std::size_t at = 0; at < stream.size();) {
    const std::span<char> space = decoder.space();
    expect(!space.empty(), "there is always room to read");
    expect(decoder.buffer_bytes() <= 2 * at + (8 << 10), "memory follows what came, not what was announced");
    const std::size_t count = stream.copy(space.data(), std::min(step, space.size()), at);
    decoder.filled(count);
    at += count;
    for (;;) {
      const Result<std::optional<std::string_view>> message = decoder.next();
      if (!message) return {decoded.frames, message.error().text()};
      if (!*message) break;
      decoded.frames += framed(**message);
    }
  }
  return decoded;
}

// Makes each checksum fit, so that the fuzzer gets past the first frame.
std::string mended(std::string stream) {
  FrameHeader header{};
  for (std::size_t at = 0; at + header.size() <= stream.size();) {
    std::memcpy(header.data(), &stream[at], header.size());
    const Result<std::size_t> length = message_length(header);
    if (!length || at + header.size() + *length > stream.size()) break;
    const std::string frame = framed(stream.substr(at + header.size(), *length));
    stream.replace(at, frame.size(), frame);
    at += frame.size();
  }
  return stream;
}

}  // namespace

void fuzz_frames(std::string_view input) {
  if (input.empty()) return;
  const std::size_t step = 1 + static_cast<unsigned char>(input.back());
  for (const std::string& stream : {std::string(input), mended(std::string(input))}) {
    const Decoded whole = decode(stream, stream.size());
    expect(stream.starts_with(whole.frames), "only what was sent comes out");
    expect(decode(stream, step) == whole, "it does not matter where the stream is cut");
  }
}

std::vector<std::string> frame_seeds() {
  return {framed("") + framed("a") + framed("message"), framed(std::string(20'000, 'm')) + framed("next"),
          framed(std::string(kMaxMessageBytes, 'm')).substr(0, 100), "GET / HTTP/1.1\r\n\r\n"};
}

}  // namespace ixfs::test
