// A store's folder on a real filesystem, held by one process at a time.
#pragma once

#include <filesystem>

#include "cache/disk/descriptor.h"
#include "cache/disk/disk.h"

namespace ixfs {

// `name` is for messages.
FileRef posix_file(Descriptor fd, std::string name);

// Fails with EBUSY while another process holds the folder.
Result<std::unique_ptr<Disk>> open_posix_disk(const std::filesystem::path& folder, Disk::Open how);

}  // namespace ixfs
