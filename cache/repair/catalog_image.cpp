#include "cache/repair/catalog_image.h"

#include <array>
#include <bit>

namespace ixfs {
namespace {

constexpr std::string_view kMagic = "SQLite format 3";
constexpr std::size_t kSectorBytes = 4096;
constexpr std::size_t kLogHeaderBytes = 32;
constexpr std::size_t kFrameHeaderBytes = 24;
constexpr char kInteriorPage = 2;
constexpr char kLeafPage = 10;

// Big-endian. What lies past the end counts as nothing.
std::uint64_t number_at(std::string_view bytes, std::size_t offset, std::size_t length) {
  std::uint64_t value = 0;
  for (const char byte : bytes.substr(std::min(offset, bytes.size()), length))
    value = value << 8U | static_cast<unsigned char>(byte);
  return value;
}

std::uint64_t take_varint(std::string_view& bytes) {
  std::uint64_t value = 0;
  for (bool more = true; more && !bytes.empty(); bytes.remove_prefix(1)) {
    const auto byte = static_cast<unsigned char>(bytes.front());
    value = value << 7U | (byte & 0x7fU);
    more = byte > 0x7f;
  }
  return value;
}

bool is_page_size(std::uint64_t bytes) {
  return bytes >= 512 && bytes <= 32768 && std::has_single_bit(bytes);
}

// Empty if there is no such file.
Result<std::string> read_whole(Disk& disk, const char* name) {
  const Result<FileRef> file = disk.open(name, Disk::Open::existing);
  if (!file) return file.error().code == ENOENT ? Result<std::string>("") : Failure(file.error());
  std::string bytes(TRY((*file)->stat()).size, '\0');
  for (std::size_t at = 0; at < bytes.size(); at += kSectorBytes)
    std::ignore = (*file)->read(at, std::span(bytes).subspan(at, std::min(kSectorBytes, bytes.size() - at)));
  return bytes;
}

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

// The five columns of the catalog's table.
std::optional<Catalog::Row> parse_row(std::string_view payload) {
  constexpr std::array<std::size_t, 12> kFixedBytes{0, 1, 2, 3, 4, 6, 8, 8, 0, 0, 0, 0};
  constexpr std::uint64_t kTypeOfOne = 9;
  std::string_view types = payload;
  std::string_view values = payload.substr(std::min(take_varint(types), payload.size()));
  std::array<std::string_view, 5> columns;
  std::array<std::uint64_t, 5> numbers{};
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const std::uint64_t type = take_varint(types);
    const std::uint64_t length = type < kFixedBytes.size() ? kFixedBytes.at(type) : (type - 12) / 2;
    if (length > values.size()) return std::nullopt;
    columns.at(i) = values.substr(0, length);
    values.remove_prefix(length);
    numbers.at(i) = type == kTypeOfOne ? 1 : number_at(columns.at(i), 0, 8);
    if (length > 0 && length < 8 && number_at(columns.at(i), 0, 1) > 0x7f)
      numbers.at(i) |= ~0ULL << (length * 8);
  }
  if (numbers[0] > raw(Catalog::Layer::local)) return std::nullopt;
  const auto layer = static_cast<Catalog::Layer>(numbers[0]);
  const Key key{InodeNumber{numbers[1]}, std::string(columns[2])};
  if (Catalog::checksum_of(layer, key, columns[3]) != static_cast<std::int64_t>(numbers[4]))
    return std::nullopt;
  return Catalog::Row{layer, key, std::string(columns[3])};
}

}  // namespace

Result<CatalogImage> CatalogImage::load(Disk& disk) {
  CatalogImage image;
  image.bytes_ = TRY(read_whole(disk, Catalog::kFile));
  const std::uint64_t page_bytes = number_at(image.bytes_, 16, 2);
  if (image.bytes_.starts_with(kMagic) && is_page_size(page_bytes)) image.page_bytes_ = page_bytes;
  image.replay(TRY(read_whole(disk, kLogFile)));
  return image;
}

// A crash can tear the last transaction, and SQLite stops at a bad frame for that reason. But if a further
// transaction follows, the frame was once good, and what follows is worth having.
void CatalogImage::replay(std::string_view log) {
  const bool big_endian = number_at(log, 0, 4) % 2 == 1;
  if (log.size() < kLogHeaderBytes || !is_page_size(number_at(log, 8, 4)) ||
      !sums_to(log, 24, {log.substr(0, 24)}, {}, big_endian)) {
    log_damaged_ = log.size() >= kLogHeaderBytes && number_at(log, 0, 8) != 0;
    return;
  }
  page_bytes_ = number_at(log, 8, 4);

  std::map<std::uint64_t, std::string_view> pending;
  std::string_view previous = log.substr(24, 8);
  bool broken = false;
  int ends_since_broken = 0;
  const std::size_t frame_bytes = kFrameHeaderBytes + page_bytes_;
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
    log_damaged_ = broken;
    bytes_.resize(pages * page_bytes_);
    for (const auto& [number, bytes] : std::exchange(pending, {})) {
      if (!page(number).empty()) bytes_.replace((number - 1) * page_bytes_, page_bytes_, bytes);
    }
  }
}

std::string_view CatalogImage::page(std::uint64_t number) const {
  if (number == 0 || (number - 1) * page_bytes_ >= bytes_.size()) return {};
  return std::string_view(bytes_).substr((number - 1) * page_bytes_, page_bytes_);
}

// These may still hold rows that were deleted.
std::vector<bool> CatalogImage::free_pages() const {
  std::vector<bool> free(bytes_.size() / page_bytes_ + 2);
  if (!bytes_.starts_with(kMagic)) return free;
  std::uint64_t counted = 0;
  for (std::uint64_t trunk = number_at(bytes_, 32, 4); !page(trunk).empty() && !free[trunk];
       trunk = number_at(page(trunk), 0, 4)) {
    free[trunk] = true;
    ++counted;
    for (std::uint64_t i = 0; i < std::min(number_at(page(trunk), 4, 4), page_bytes_ / 4); ++i, ++counted) {
      if (const std::uint64_t leaf = number_at(page(trunk), 8 + i * 4, 4); leaf < free.size())
        free[leaf] = true;
    }
  }
  // A damaged list could hide good pages.
  return counted == number_at(bytes_, 36, 4) ? free : std::vector<bool>(free.size());
}

std::optional<Catalog::Row> CatalogImage::row_at(std::string_view from, std::size_t offset) const {
  std::string_view cell = from.substr(std::min(offset, from.size()));
  const std::uint64_t size = take_varint(cell);
  // A row begins with the size of its header, which lists five types.
  const std::uint64_t header_bytes = number_at(cell, 0, 1);
  if (size > bytes_.size() || header_bytes < 6 || header_bytes > 12) return std::nullopt;

  // How much of a long row stays in its page. The rest is in a chain of pages of its own.
  const std::size_t most = (page_bytes_ - 12) * 64 / 255 - 23;
  const std::size_t least = (page_bytes_ - 12) * 32 / 255 - 23;
  const std::size_t fitting = size <= most ? size : least + (size - least) % (page_bytes_ - 4);
  const std::size_t here = fitting <= most ? fitting : least;
  std::string payload(cell.substr(0, here));
  for (std::string_view next = page(number_at(cell, here, 4)); payload.size() < size && next.size() > 4;
       next = page(number_at(next, 0, 4))) {
    payload += next.substr(4, size - payload.size());
  }
  return parse_row(payload);
}

std::vector<CatalogImage::Found> CatalogImage::salvage() const {
  std::vector<Found> found;
  const std::vector<bool> free = free_pages();
  // The first page holds only the schema.
  for (std::uint64_t number = 2; !page(number).empty(); ++number) {
    if (free[number]) continue;
    const std::string_view content = page(number);
    const bool interior = content.front() == kInteriorPage;
    const std::uint64_t cells = interior || content.front() == kLeafPage ? number_at(content, 3, 2) : 0;
    std::uint64_t good = 0;
    for (std::uint64_t i = 0; i < std::min(cells, page_bytes_ / 2); ++i) {
      const std::uint64_t offset = number_at(content, (interior ? 12 : 8) + i * 2, 2) + (interior ? 4 : 0);
      std::optional<Catalog::Row> row = row_at(content, offset);
      if (!row) continue;
      found.push_back({std::move(*row)});
      ++good;
    }
    if (cells > 0 && good == cells) continue;
    // The page's list of its rows cannot be trusted, so every offset is tried.
    for (std::size_t offset = 0; offset < content.size(); ++offset) {
      if (std::optional<Catalog::Row> row = row_at(content, offset))
        found.push_back({std::move(*row), false});
    }
  }
  return found;
}

}  // namespace ixfs
