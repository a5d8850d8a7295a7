// A user's pins: commits kept under a name on this node, readable at .ixfs/pins/NAME until they are unpinned.
// Call with no mutex held.
#pragma once

#include "cache/store.h"

namespace ixfs {

// Pins the current commit of the index that `inode` is or lies in.
Status pin(Store& store, const InodeRef& inode, const std::string& name);
Status unpin(Store& store, const std::string& name);

}  // namespace ixfs
