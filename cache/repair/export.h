// Writes a store's tree out as plain files, and saves what it can from a damaged one. It changes no store.
#pragma once

#include <filesystem>

#include "cache/repair/survey.h"

namespace ixfs {

struct ExportOptions {
  std::filesystem::path index;  // From the volume's root, or from the pin's if one is named.
  std::string pin;
  // Make devices and keep set-id bits even if a peer may have sent them. A mount gives neither any effect.
  bool keep_special = false;
  OnProgress progress = [](std::uint64_t, std::uint64_t) {};
};

struct Exported {
  Position position;
  std::uint64_t files = 0;
  std::uint64_t bytes = 0;
  Problems left_out;           // Each cause says what is missing of that file, and why.
  std::uint64_t disarmed = 0;  // Devices that were skipped, and files that lost a set-id bit.
  // As in Survey.
  std::string catalog_fault;
  bool whole = true;
};

// `destination` must be missing or empty. Nothing else may be using the store.
Result<Exported> export_store(Disk& disk, Clock& clock, const std::filesystem::path& destination,
                              ExportOptions options);

}  // namespace ixfs
