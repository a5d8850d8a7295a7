// All that one path has held on any primary, each state with the one that it was made from. Where primaries
// change, that is a tree and not a line.
#pragma once

#include <map>

#include "timeline.h"

namespace ixfs::test {

class Ancestry {
 public:
  void add(const Holding& state, const Holding& made_from) {
    if (state) parents_.try_emplace(*state, made_from);
  }

  [[nodiscard]] bool knows(const Holding& state) const { return !state || parents_.contains(*state); }

  // A state descends from itself, and every known one from nothing.
  [[nodiscard]] bool descends(Holding state, const Holding& from) const {
    while (state && state != from && knows(state)) state = parents_.at(*state);
    return state == from;
  }

  Holding acknowledged;  // The latest state that a program was told is safe.

 private:
  std::map<std::string, Holding> parents_;
};

}  // namespace ixfs::test
