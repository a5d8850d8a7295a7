// What a request to the filesystem brings, and what it gets back.
#pragma once

#include <sys/stat.h>

#include <functional>

#include "cache/tree/inode.h"
#include "lockmgr/lock_table.h"

namespace ixfs {

struct Caller {
  pid_t thread = 0;
  uid_t uid = 0;
  gid_t gid = 0;
};

// An inode, and for how long the kernel may trust the answer.
struct Entry {
  InodeRef inode;
  struct stat stat{};
  Duration name_lasts{};
  Duration stat_lasts{};
  bool unsaved = false;  // It is a file whose size a crash might undo.
};

// A request that may be answered later and from another thread, so that it occupies none while it waits.
struct Parked {
  WaitId id{};
  // Whether its caller was signalled already. A later signal comes as a call to `cancel`.
  std::function<bool()> interrupted = [] { return false; };
  // Called once, perhaps under the store's mutex.
  std::function<void(const Status&)> reply;
};

// What a write or a change of owner leaves of a mode.
inline mode_t without_set_id(mode_t mode) {
  return mode & ~((mode & S_IXGRP) != 0 ? S_ISUID | S_ISGID : S_ISUID);
}

inline FolderId folder_id(const Inode& folder) { return FolderId{raw(folder.number)}; }

}  // namespace ixfs
