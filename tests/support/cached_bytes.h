// One file's bytes twice over: as the page cache has them, and as a power cut would leave them.
// Not thread-safe.
#pragma once

#include <algorithm>
#include <optional>
#include <set>

#include "support/dice.h"

namespace ixfs::test {

class CachedBytes {
 public:
  static constexpr std::size_t kSectorBytes = 512;

  explicit CachedBytes(const std::string& durable = {}) : cached_(durable), durable_(durable) {}

  [[nodiscard]] const std::string& cached() const { return cached_; }
  [[nodiscard]] const std::string& durable() const { return durable_; }

  void write(std::size_t offset, std::string_view bytes) {
    const std::size_t end = offset + bytes.size();
    if (end > cached_.size()) cached_.resize(end);
    cached_.replace(offset, bytes.size(), bytes);
    for (std::size_t at = offset - (offset % kSectorBytes); at < end; at += kSectorBytes) dirty_.insert(at);
  }

  void truncate(std::size_t size) {
    cached_.resize(size);
    truncated_to_ = std::min(size, truncated_to_.value_or(size));
  }

  void sync() {
    if (truncated_to_) durable_.resize(*truncated_to_);
    durable_.resize(cached_.size());
    for (const std::size_t sector : dirty_) write_back(sector, durable_);
    dirty_.clear();
    truncated_to_.reset();
  }

  // Linux calls the pages clean, so no later sync writes them.
  void fail_sync() { dirty_.clear(); }

  // The durable bytes, and whatever else happened to be written back.
  [[nodiscard]] std::string torn(Dice& dice) const {
    std::string bytes = durable_;
    if (truncated_to_ && dice.one_in(2)) bytes.resize(*truncated_to_);
    if (cached_.size() > bytes.size()) {
      bytes.resize(dice.one_in(2) ? cached_.size()
                                  : bytes.size() + dice.below(cached_.size() - bytes.size()));
    }
    const bool all = dice.one_in(3);
    for (const std::size_t sector : dirty_) {
      if (all || dice.one_in(2)) write_back(sector, bytes);
    }
    return bytes;
  }

 private:
  void write_back(std::size_t sector, std::string& to) const {
    const std::size_t end = std::min({sector + kSectorBytes, cached_.size(), to.size()});
    if (sector < end) to.replace(sector, end - sector, cached_, sector, end - sector);
  }

  std::string cached_;
  std::string durable_;
  std::set<std::size_t> dirty_;  // Each sector by its offset.
  std::optional<std::size_t> truncated_to_;
};

}  // namespace ixfs::test
