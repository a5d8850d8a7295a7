// The commits of a SQLite database in WAL mode. From when SQLite opens the log, the database is *followed*:
// its image is saved and published in its place, and the log and the wal-index are ephemeral. A transaction
// joins the image as its commit frame is written, and the log's fsync makes it durable and acknowledged.
//
// That ends when the log or the database loses its name, when anything but SQLite writes to either, or when
// another log of that database is written. They are then plain files again.
#pragma once

#include <map>

#include "fusefs/commits/commit_rule.h"
#include "fusefs/commits/sqlite_locks.h"
#include "fusefs/commits/wal_image.h"

namespace ixfs {

class SqliteWal final : public CommitRule {
 public:
  SqliteWal(Volume& volume, const LockTable& lock_table)
      : volume_(volume), lock_table_(lock_table), locks_(lock_table) {}

  Result<PendingCommit> before(StoreLock& lock, const Change& change) override WITH_STORE_MUTEX;
  void after(const Change& change) override WITH_STORE_MUTEX;
  void follow_role() override WITH_STORE_MUTEX;
  bool resume_log(StoreLock& lock, const InodeRef& log) override WITH_STORE_MUTEX;

 private:
  using ImageRef = std::shared_ptr<WalImage>;
  struct Followed {
    ImageRef image;
    HandleId last_writer{};  // Of the log. Each connection has a handle of its own.
  };

  // The image of the database whose file, log or wal-index that is, or null.
  [[nodiscard]] ImageRef image_for(const Change& change) const WITH_STORE_MUTEX;
  Result<PendingCommit> before_write(StoreLock& lock, const Change& change,
                                     const ImageRef& image) WITH_STORE_MUTEX;
  PendingCommit before_name_change(const Change& change) WITH_STORE_MUTEX;
  [[nodiscard]] bool is_by_sqlite(const Change& change, const WalImage& image) const WITH_STORE_MUTEX;
  [[nodiscard]] bool outlives_writer(const Inode& wal_index) const WITH_STORE_MUTEX;

  void begin(const InodeRef& database, const InodeRef& wal) WITH_STORE_MUTEX;
  Status update(StoreLock& lock, const ImageRef& image, const std::function<Status()>& step) WITH_STORE_MUTEX;
  Status sync(StoreLock& lock, const ImageRef& image, const Handle* handle) WITH_STORE_MUTEX;
  Status end(StoreLock& lock, const ImageRef& image) WITH_STORE_MUTEX;
  Status work_unlocked(StoreLock& lock, const std::function<Status()>& work) WITH_STORE_MUTEX;
  void hide_log(const WalImage& image) WITH_STORE_MUTEX;
  [[nodiscard]] bool follows(const ImageRef& image) const WITH_STORE_MUTEX;

  Volume& volume_;
  const LockTable& lock_table_;
  const SqliteLocks locks_;
  std::map<const Inode*, Followed> images_ ABSL_GUARDED_BY(kStoreMutex);  // By database.
};

}  // namespace ixfs
