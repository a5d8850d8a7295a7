#include "cache/catalog/catalog_log.h"

#include <array>
#include <utility>

namespace ixfs {
namespace {

constexpr std::size_t kLogHeaderBytes = 32;
constexpr std::size_t kFrameHeaderBytes = 24;

// Whether the checksum at `offset` is that of the parts, going on from the one in `previous`.
bool sums_to(std::string_view bytes, std::size_t offset, std::initializer_list<std::string_view> parts,
             std::string_view previous, bool big_endian) {
  std::array sums{static_cast<std::uint32_t>(number_at(previous, 0, 4)),
                  static_cast<std::uint32_t>(number_at(previous, 4, 4))};
  for (const std::string_view part : parts) {
    for (std::size_t word = 0; word < part.size() / 4; ++word) {
      const auto value = static_cast<std::uint32_t>(number_at(part, word * 4, 4));
      sums.at(word % 2) += (big_endian ? value : __builtin_bswap32(value)) + sums.at(1 - word % 2);
    }
  }
  return sums[0] == number_at(bytes, offset, 4) && sums[1] == number_at(bytes, offset + 4, 4);
}

}  // namespace

// A crash can tear the last transaction, and SQLite stops at a bad frame for that reason. But if a further
// transaction follows, the frame was once good, and what follows is worth having.
CatalogLog CatalogLog::parse(std::string_view log) {
  CatalogLog parsed;
  const bool big_endian = number_at(log, 0, 4) % 2 == 1;
  const std::size_t page_bytes = number_at(log, 8, 4);
  if (log.size() < kLogHeaderBytes || !is_page_size(page_bytes) ||
      !sums_to(log, 24, {log.substr(0, 24)}, {}, big_endian)) {
    parsed.damaged = log.size() >= kLogHeaderBytes && number_at(log, 0, 8) != 0;
    return parsed;
  }
  parsed.page_bytes = page_bytes;

  std::map<std::uint64_t, std::string_view> pending;
  std::string_view previous = log.substr(24, 8);
  bool broken = false;
  int ends_since_broken = 0;
  const std::size_t frame_bytes = kFrameHeaderBytes + page_bytes;
  for (std::size_t at = kLogHeaderBytes; at + frame_bytes <= log.size(); at += frame_bytes) {
    const std::string_view frame = log.substr(at, frame_bytes);
    const std::string_view content = frame.substr(kFrameHeaderBytes);
    const bool of_this_log = frame.substr(8, 8) == log.substr(16, 8);
    const bool good = of_this_log && sums_to(frame, 16, {frame.substr(0, 8), content}, previous, big_endian);
    previous = frame.substr(16, 8);
    broken = broken || !good;
    if (good) pending[number_at(frame, 0, 4)] = content;
    // Only the last frame of a transaction gives the file's size.
    const std::uint64_t pages = of_this_log ? number_at(frame, 4, 4) : 0;
    if (pages == 0 || (broken && ++ends_since_broken < 2) || !good) continue;
    parsed.damaged = broken;
    parsed.file_pages = pages;
    for (const auto& [number, bytes] : std::exchange(pending, {})) parsed.pages[number] = bytes;
  }
  return parsed;
}

}  // namespace ixfs
