// A disk in memory that knows what was synced, and on which any call can be watched, failed or held up.
// SQLite's calls come here too. Any thread.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>

#include "cache/disk/disk.h"
#include "support/cached_bytes.h"
#include "support/sqlite_vfs.h"

namespace ixfs::test {

enum class Op : std::uint8_t {
  open,
  remove,
  make_folder,
  sync_folder,
  list,
  space,
  read,
  write,
  truncate,
  sync,
  stat
};

struct DiskCall {
  Op op;
  std::string path;

  [[nodiscard]] bool is(Op kind, std::string_view path_start = {}) const {
    return op == kind && path.starts_with(path_start);
  }
};

// A short write takes half of its bytes, and leaves any other call alone.
enum class Fault : std::uint8_t { none = 0, short_write = 255, eio = EIO, enospc = ENOSPC, emfile = EMFILE };

class MemoryDisk final : public Disk {
 public:
  // Runs before each call, on the caller's thread and with none of the disk's locks held.
  using Hook = std::function<Fault(const DiskCall&)>;

  // By path. A folder is null.
  using Entries = std::map<std::string, std::shared_ptr<CachedBytes>>;

  struct Image {
    Entries cached;
    Entries durable;
  };

  Result<FileRef> open(const std::string& path, Open how) override;
  Status remove(const std::string& path) override;
  Status make_folder(const std::string& path) override;
  Status sync_folder(const std::string& path) override;
  Status visit_names(const std::string& path, const NameVisitor& visit) override;
  Result<struct statvfs> space() override;
  Result<std::uint64_t> identity(const std::string& /*path*/) override { return identity_.load(); }
  [[nodiscard]] SqliteName sqlite_name(const std::string& path) const override { return {path, vfs_.name()}; }
  [[nodiscard]] std::string name() const override { return "memory"; }

  // None of what follows is counted or reaches the hook.
  void set_hook(Hook hook);
  // Sets a hook that fails the next such call, and no other.
  void fail_next(Op op, std::string path_start, Fault fault);
  [[nodiscard]] std::uint64_t calls() const { return calls_; }
  [[nodiscard]] std::size_t open_files() const { return open_files_; }

  // Makes every file's mtime later.
  void move_times();

  void set_capacity(std::uint64_t bytes);
  [[nodiscard]] std::uint64_t used_bytes() const;

  // What the next start would find. With a seed, part of what was not synced survives.
  [[nodiscard]] Image after_kill() const;
  [[nodiscard]] Image after_power_cut(std::optional<std::uint64_t> seed = std::nullopt) const;
  void restore(const Image& image);
  // As if its files had been copied to another place.
  void pass_for_a_copy() { ++identity_; }

  // The paths of the files in a folder.
  [[nodiscard]] std::vector<std::string> files_in(const std::string& folder) const;
  [[nodiscard]] std::string bytes_of(const std::string& path) const;

  // Damage, which is durable at once.
  void replace(const std::string& path, const std::string& bytes);
  void flip(const std::string& path, std::size_t offset);
  void shorten(const std::string& path, std::size_t size) { replace(path, bytes_of(path).substr(0, size)); }
  void lose(const std::string& path);

 private:
  class MemoryFile;

  // Fails as the hook says. True for a short write.
  Result<bool> begin(Op op, const std::string& path);
  [[nodiscard]] std::uint64_t free_bytes() const;

  std::atomic<std::uint64_t> calls_ = 0;
  std::atomic<std::uint64_t> identity_ = 0;
  std::atomic<std::size_t> open_files_ = 0;
  SqliteVfs vfs_{*this};

  mutable std::mutex mutex_;
  std::shared_ptr<const Hook> hook_;
  Image image_;
  WallTime modified_;
  std::uint64_t capacity_ = 1ULL << 30U;
};

}  // namespace ixfs::test
