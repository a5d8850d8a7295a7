// What the attributes that can be read say. Each fits in the 64 KiB that an attribute may hold.
// Call with no mutex held.
#pragma once

#include "fusefs/rules/volume.h"
#include "replication/node.h"

namespace ixfs::report {

Result<std::string> status(Volume& volume, Node& node, const Inode& inode);
Result<std::string> index(Volume& volume, Node& node, const Inode& inode);
Result<std::string> object(Volume& volume, Node& node, const Inode& inode);
Result<std::string> deleted(Volume& volume, Node& node, const Inode& inode);
Result<std::string> locks(Volume& volume, Node& node, const Inode& inode);
Result<std::string> trace(Volume& volume, Node& node, const Inode& inode);

// Of an operator's order. It takes no mutex.
std::string outcome(const Result<std::string>& outcome);

}  // namespace ixfs::report
