// The operations on an inode's attributes, extended ones included. Any thread.
#pragma once

#include "fusefs/rules/files.h"

namespace ixfs {

class Metadata {
 public:
  struct Update {
    std::optional<mode_t> mode{};
    std::optional<uid_t> uid{};
    std::optional<gid_t> gid{};
    std::optional<std::uint64_t> size{};
    std::optional<WallTime> accessed{};
    std::optional<WallTime> modified{};
  };

  Metadata(Volume& volume, IndexLocks& index_locks, Authority& authority, Files& files)
      : volume_(volume), index_locks_(index_locks), authority_(authority), files_(files) {}

  Entry get(const InodeRef& inode);
  // `handle` is null unless the change is made through an open file.
  Result<Entry> set(const Caller& caller, const InodeRef& inode, const Update& update,
                    const Handle* handle = nullptr);
  Result<std::string> link_target(const InodeRef& inode);
  // Asked only when the kernel does not check modes, which is when root alone can use the mount.
  Status access(const InodeRef& inode, int mask);

  // Only the user namespace is stored. `flags` are those of setxattr.
  Result<std::string> get_xattr(const InodeRef& inode, const std::string& name);
  std::vector<std::string> list_xattrs(const InodeRef& inode);
  // No value removes it.
  Status set_xattr(const Caller& caller, const InodeRef& inode, const std::string& name,
                   std::optional<std::string_view> value, int flags);

 private:
  Volume& volume_;
  IndexLocks& index_locks_;
  Authority& authority_;
  Files& files_;
};

}  // namespace ixfs
