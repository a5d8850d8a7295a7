// Has SQLite keep its files on a Disk, for as long as this lives. It has no locks and no shared memory, which
// the catalog's exclusive mode does without.
#pragma once

#include <sqlite3.h>

#include "cache/disk/disk.h"

namespace ixfs::test {

class SqliteVfs {
 public:
  explicit SqliteVfs(Disk& disk);
  SqliteVfs(const SqliteVfs&) = delete;
  SqliteVfs& operator=(const SqliteVfs&) = delete;
  ~SqliteVfs() { sqlite3_vfs_unregister(&vfs_); }

  [[nodiscard]] const char* name() const { return name_.c_str(); }

 private:
  std::string name_;
  sqlite3_vfs vfs_{};
};

}  // namespace ixfs::test
