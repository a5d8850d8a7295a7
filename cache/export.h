// Writes a store's tree out as plain files.
#pragma once

#include <filesystem>

#include "cache/store.h"

namespace ixfs {

struct Exported {
  std::uint64_t files = 0;
  std::uint64_t bytes = 0;
  Problems left_out;  // Damaged files. All the others are written.
};

// `destination` must be missing or empty. Nothing else may be using the store.
Result<Exported> export_tree(Store& store, const std::filesystem::path& destination);

}  // namespace ixfs
