// What the locks on a SQLite database and on its wal-index say of its connections.
#pragma once

#include "fusefs/rules/handle.h"
#include "lockmgr/lock_table.h"

namespace ixfs {

class SqliteLocks {
 public:
  explicit SqliteLocks(const LockTable& table) : table_(table) {}

  // Of a database. A connection in WAL mode holds its shared lock for as long as it is open.
  [[nodiscard]] bool connected(const Inode& database) const {
    return is_sqlites(held(database, kSharedFirst, Lock::Mode::exclusive));
  }
  [[nodiscard]] bool reserved(const Inode& database) const { return written(database, kReservedByte); }
  // As `reserved`, by SQLite and not by a program that locks the whole file.
  [[nodiscard]] bool has_writer(const Inode& database) const {
    const std::optional<Lock> lock = held(database, kReservedByte, Lock::Mode::shared);
    return lock && lock->first >= kPendingByte && lock->last <= kSharedLast;
  }
  [[nodiscard]] bool exclusive(const Inode& database) const {
    return is_sqlites(held(database, kSharedFirst, Lock::Mode::shared));
  }
  // As `exclusive`, by whatever program.
  [[nodiscard]] bool keeps_readers_out(const Inode& database) const {
    return written(database, kSharedFirst);
  }

  // Of a wal-index.
  [[nodiscard]] bool writing(const Inode& index) const { return written(index, kWriterByte); }
  [[nodiscard]] bool checkpointing(const Inode& index) const { return written(index, kCheckpointerByte); }
  [[nodiscard]] bool checkpointing(const Inode& index, pid_t process) const {
    const std::optional<Lock> lock = held(index, kCheckpointerByte, Lock::Mode::shared);
    return lock && lock->process.pid == process;
  }
  static bool is_writers(const Lock& lock) { return lock.first == kWriterByte && lock.last == kWriterByte; }
  static bool is_on_wal_index(const Lock& lock) {
    return lock.first >= kWriterByte && lock.last <= kLastIndexByte;
  }

 private:
  static constexpr std::uint64_t kPendingByte = 0x40000000;
  static constexpr std::uint64_t kReservedByte = 0x40000001;
  static constexpr std::uint64_t kSharedFirst = 0x40000002;
  static constexpr std::uint64_t kSharedLast = kSharedFirst + 509;
  static constexpr std::uint64_t kWriterByte = 120;
  static constexpr std::uint64_t kCheckpointerByte = 121;
  static constexpr std::uint64_t kLastIndexByte = 128;

  static bool is_sqlites(const std::optional<Lock>& lock) { return lock && lock->last == kSharedLast; }
  [[nodiscard]] bool written(const Inode& file, std::uint64_t byte) const {
    return held(file, byte, Lock::Mode::shared).has_value();
  }
  // A lock that would be in the way of one of that mode.
  [[nodiscard]] std::optional<Lock> held(const Inode& file, std::uint64_t byte, Lock::Mode against) const {
    return table_.conflict(LockKey::of(file_id_of(file)),
                           {.owner = {}, .mode = against, .first = byte, .last = byte});
  }

  const LockTable& table_;
};

}  // namespace ixfs
