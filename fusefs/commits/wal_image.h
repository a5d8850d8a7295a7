// The *image* of a SQLite database in WAL mode: the file that a full checkpoint would leave, kept up with
// each transaction that reaches the log. The image is what is saved and published. The database and the log
// that the primary's connections use are left as SQLite writes them.
//
// Any thread. Only the constructor and `version` may be called with the store's mutex.
#pragma once

#include "cache/tree/inode.h"
#include "fusefs/commits/wal_format.h"

namespace ixfs {

class WalImage {
 public:
  // It begins as the database alone, until the log is first read.
  WalImage(ObjectStore& objects, InodeRef database, InodeRef wal);

  [[nodiscard]] const InodeRef& database() const { return database_; }
  [[nodiscard]] const InodeRef& wal() const { return wal_; }
  // The log's first name when the image began, and the folder that holds it.
  [[nodiscard]] const std::pair<InodeRef, std::string>& wal_name() const { return wal_name_; }
  // As of the last transaction. It is frozen.
  [[nodiscard]] Version version() const;

  // These fail with EBADMSG if the log is not SQLite's. After any failure, the version is still a whole one.
  //
  // The log's bytes in [offset, end) were written, or if those are equal, it was cut to that size.
  Status follow(std::uint64_t offset, std::uint64_t end);
  // Takes every transaction that the log holds, as SQLite's recovery does.
  Status recover();
  // The last transaction has failed after all. With a wal-index, only if that does not know of it.
  Status take_back(Content* wal_index = nullptr);

  // Makes the image equal to the database, and then the database's content, so that nothing is sent twice.
  // Later calls do nothing.
  Status finish();

 private:
  Status replay(std::uint64_t limit) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Status advance(WalCursor from, std::uint64_t limit) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Status match_database() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Status copy(Content& from, std::uint64_t source, std::uint64_t target, std::uint64_t length)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Status resize(std::uint64_t size) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Status freeze() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void note_equal() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const InodeRef database_;
  const InodeRef wal_;
  const std::pair<InodeRef, std::string> wal_name_;

  Mutex mutex_;  // Taken before any of a Content's.
  Content image_ ABSL_GUARDED_BY(mutex_);
  bool finished_ ABSL_GUARDED_BY(mutex_) = false;
  // The end of the transactions that the image has. Absent if the log must be read from its start.
  std::optional<WalCursor> cursor_ ABSL_GUARDED_BY(mutex_);
  std::uint64_t last_commit_from_ ABSL_GUARDED_BY(mutex_) = 0;
  // How far the log has been written since its header was. What lies beyond is left over from before.
  std::uint64_t written_ ABSL_GUARDED_BY(mutex_) = 0;

  // The database when the image was last equal to it, and where the image has changed since.
  Version common_ ABSL_GUARDED_BY(mutex_);
  absl::btree_map<std::uint64_t, std::uint64_t> changed_ ABSL_GUARDED_BY(mutex_);  // Lengths by offset.
  std::uint64_t smallest_size_ ABSL_GUARDED_BY(mutex_) = 0;

  mutable Mutex glancing_;  // Taken last.
  Version version_ ABSL_GUARDED_BY(glancing_);
};

}  // namespace ixfs
