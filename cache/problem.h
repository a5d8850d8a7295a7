// Something that keeps a node's health from being ok.
#pragma once

#include <string>
#include <vector>

#include "cache/clock.h"

namespace ixfs {

struct Problem {
  std::string path;  // From the volume's root, as bytes; empty for the node as a whole.
  std::string cause;
  WallTime since;

  bool operator==(const Problem&) const = default;
};

using Problems = std::vector<Problem>;

}  // namespace ixfs
