// Keeps the shared log in step with all that the kernel has been told, so that a successor can go on from
// there after a crash. Each entry is written before the reply that it stands for is sent.
#pragma once

#include "fusefs/mount/kernel_tables.h"
#include "fusefs/rules/filesystem.h"
#include "fusefs/supervisor/shared_log.h"

namespace ixfs {

class Recorder final : public TreeObserver {
 public:
  Recorder(SharedLog& log, Filesystem& filesystem, KernelTables& tables);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder() override;

  // These take no mutex but the log's. `folder` is a node id.
  void note_node(std::uint64_t id, std::uint64_t lookups, const Entry& entry, std::uint64_t folder,
                 const char* name);
  void note_size(std::uint64_t id, std::uint64_t bytes);
  void note_forgotten(std::uint64_t id);
  void note_listing(std::uint64_t handle, const OpenFolder& folder);
  void note_listing_closed(std::uint64_t handle) { log_.erase(SharedLog::Kind::listing, handle); }

  void note_opened(const Handle& handle, std::uint64_t request) WITH_STORE_MUTEX;
  void note_closing(const Handle& handle) WITH_STORE_MUTEX;
  void note_writers(bool with_committers = false) WITH_STORE_MUTEX;

  // Adds what only a planned restart carries over. Nothing may change afterwards.
  void say_farewell(bool kernel_is_behind) WITH_CATALOG_MUTEX WITH_STORE_MUTEX;

  void file_changed(Inode& file) override WITH_STORE_MUTEX;
  void name_retired(const Key& key) override WITH_STORE_MUTEX;
  void name_expired(const Key& key) override WITH_STORE_MUTEX;
  void before_update(const Changes& changes) override WITH_STORE_MUTEX;

 private:
  struct Open {
    std::uint64_t node = 0;
    std::size_t handles = 0;
    // As its entry has it. That keeps the objects, even if the file has since been rewritten into others.
    Version version{};
  };

  // It stays where it is, and is guarded as the file is.
  Open& open_of(const Inode& file) WITH_STORE_MUTEX;
  void put_handle(const Handle& handle, std::uint64_t request) WITH_STORE_MUTEX;
  Version put_file(std::uint64_t node, Inode& inode) WITH_STORE_MUTEX;
  void note_locks(LockKey key) WITH_STORE_MUTEX;
  void note_role() WITH_STORE_MUTEX;
  [[nodiscard]] bool differs_from_catalog(const Inode& inode) const WITH_STORE_MUTEX;

  SharedLog& log_;
  Filesystem& filesystem_;
  Store& store_;
  KernelTables& tables_;
  Mutex between_stripes_;
  std::unordered_map<const Inode*, Open> open_ ABSL_GUARDED_BY(between_stripes_);
  std::map<LockKey, std::uint64_t> lock_entries_ ABSL_GUARDED_BY(kStoreMutex);
  std::vector<Key> foreseen_ ABSL_GUARDED_BY(kStoreMutex);  // Names that the last update was about to retire.
  std::optional<std::pair<Role, std::uint64_t>> role_ ABSL_GUARDED_BY(kStoreMutex);
};

// The id of a retired name's entry.
std::uint64_t entry_id_of(const Key& key);

}  // namespace ixfs
