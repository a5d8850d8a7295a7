// A user's pins: commits kept under a name on this node, readable at .ixfs/pins/NAME until they are unpinned.
// Call with no mutex held.
#pragma once

#include "cache/store.h"

namespace ixfs {

// Returns once the index that `inode` is or lies in is warm, or whoever asks is `gone`.
Status fetch_index(Store& store, const InodeRef& inode, const std::function<bool()>& gone);
// Fetches that index, and pins its current commit.
Status pin(
    Store& store, const InodeRef& inode, const std::string& name,
    const std::function<bool()>& gone = [] { return false; });
Status unpin(Store& store, const std::string& name);

}  // namespace ixfs
