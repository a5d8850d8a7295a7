// Seeded choices, the same with every standard library. One thread.
#pragma once

#include <cstdint>
#include <iterator>
#include <string>

namespace ixfs::test {

class Dice {
 public:
  explicit Dice(std::uint64_t seed) : state_(seed) {}

  // SplitMix64.
  std::uint64_t next() {
    std::uint64_t mixed = state_ += 0x9e3779b97f4a7c15U;
    mixed = (mixed ^ (mixed >> 30U)) * 0xbf58476d1ce4e5b9U;
    mixed = (mixed ^ (mixed >> 27U)) * 0x94d049bb133111ebU;
    return mixed ^ (mixed >> 31U);
  }

  std::uint64_t below(std::uint64_t limit) { return next() % limit; }
  bool one_in(std::uint64_t odds) { return below(odds) == 0; }

  template <typename Range>
  auto& pick(Range& range) {
    return *std::next(std::begin(range), static_cast<std::ptrdiff_t>(below(std::size(range))));
  }

  // Letters only, so that none can pass for a hole.
  std::string bytes(std::size_t count) {
    std::string bytes;
    while (bytes.size() < count) bytes.append(1 + below(64), static_cast<char>('a' + below(26)));
    bytes.resize(count);
    return bytes;
  }

 private:
  std::uint64_t state_;
};

}  // namespace ixfs::test
