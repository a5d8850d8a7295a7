// What the numbers in the kernel's requests stand for. None of them is an address, so a successor of the
// daemon can give them their meanings again. Any thread.
#pragma once

#include "fusefs/mount/nodes.h"
#include "fusefs/mount/open_folders.h"

namespace ixfs {

// The open files, by their handles' ids, for a request that has yet to take the store's mutex.
class FileHandles {
 public:
  void add(Handle& handle) {
    const MutexLock lock(mutex_);
    handles_[raw(handle.id)] = &handle;
  }

  [[nodiscard]] Handle& at(std::uint64_t id) const {
    const MutexLock lock(mutex_);
    return *handles_.at(id);
  }

  // Null if the last daemon had closed it already.
  Handle* take(std::uint64_t id) {
    const MutexLock lock(mutex_);
    const auto entry = handles_.extract(id);
    return entry ? entry.mapped() : nullptr;
  }

 private:
  mutable Mutex mutex_;
  absl::flat_hash_map<std::uint64_t, Handle*> handles_ ABSL_GUARDED_BY(mutex_);
};

struct KernelTables {
  KernelTables(InodeRef root, std::uint64_t first_id)
      : nodes(std::move(root), first_id), open_folders(first_id) {}

  Nodes nodes;
  FileHandles handles;
  OpenFolders open_folders;
};

}  // namespace ixfs
