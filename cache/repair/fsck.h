// Checks a store that is not mounted, and repairs it. Repair destroys nothing.
#pragma once

#include <filesystem>

#include "cache/repair/survey.h"

namespace ixfs {

struct Checked {
  Position position;
  std::uint64_t names = 0;
  std::uint64_t objects = 0;
  std::uint64_t bytes = 0;

  // As in Survey.
  std::string catalog_fault;
  bool whole = true;
  std::optional<std::uint64_t> rows_expected;
  std::uint64_t rows_found = 0;

  Damage damage;
  std::size_t orphaned_folders = 0;
  std::size_t strays = 0;
  std::uint64_t stray_bytes = 0;

  // What a repair did.
  std::filesystem::path set_aside;  // Where the old catalog is, if it was replaced.
  std::string lost_and_found;       // In the volume, if anything was put there.
  VolumeId new_volume = VolumeId::none;
};

enum class Fsck : std::uint8_t { check, repair };

// Fails only if the store could not be checked or repaired. Damage is in the result.
Result<Checked> fsck(const std::filesystem::path& store, Fsck how, Clock& clock, const OnProgress& progress);

}  // namespace ixfs
