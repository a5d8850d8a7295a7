// The commands on a store that is not mounted.
#pragma once

#include "cache/repair/export.h"

namespace ixfs::command {

Status export_store(const std::string& store, const std::string& folder, ExportOptions options);
Status fsck(const std::string& store, bool repair);

}  // namespace ixfs::command
