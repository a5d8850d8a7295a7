// What an operator can do about a problem.
#pragma once

#include <string_view>

namespace ixfs {

// Causes travel between nodes and rest in catalogs as sentences, so it is the words that are matched.
std::string_view remedy_for(std::string_view cause);

}  // namespace ixfs
