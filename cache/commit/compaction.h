// Rewriting a patched table costs its whole size, in copying and in sending. A large commit pays for the
// small tables of its index, where that hardly shows, so that a later small commit is not the one that has
// to.
#pragma once

#include "cache/catalog/state.h"
#include "cache/tree/inode.h"

namespace ixfs {

// The tables to rewrite as part of the index's coming commit. With the store's mutex.
std::vector<InodeRef> worth_compacting(const Inode& index, const State& published);

}  // namespace ixfs
