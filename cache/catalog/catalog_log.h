// The catalog's write-ahead log, read without SQLite, which takes damage in it for its end and drops all that
// follows without a word. It follows SQLite's published file format.
#pragma once

#include <bit>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>

namespace ixfs {

struct CatalogLog {
  static constexpr const char* kFile = "catalog.db-wal";
  static constexpr const char* kFault = "part of its log does not match its checksum";

  // The result points into the bytes.
  static CatalogLog parse(std::string_view log);

  bool damaged = false;
  std::optional<std::size_t> page_bytes;
  // As of its last whole transaction: the size of the catalog's file, or 0, and the pages that are newer
  // here.
  std::uint64_t file_pages = 0;
  std::map<std::uint64_t, std::string_view> pages;
};

// Big-endian. What lies past the end counts as nothing.
inline std::uint64_t number_at(std::string_view bytes, std::size_t offset, std::size_t length) {
  std::uint64_t value = 0;
  for (const char byte : bytes.substr(std::min(offset, bytes.size()), length))
    value = value << 8U | static_cast<unsigned char>(byte);
  return value;
}

inline bool is_page_size(std::uint64_t bytes) {
  return bytes >= 512 && bytes <= 32768 && std::has_single_bit(bytes);
}

}  // namespace ixfs
