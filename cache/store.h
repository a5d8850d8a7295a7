// The store: this node's copy of the volume, and the two mutexes that guard it.
// The cut mutex is held by whoever changes the catalog, across the disk's delays. The main mutex guards the
// tree and all that goes with it, is taken second, and is never held across a sync.
#pragma once

#include <condition_variable>

#include "cache/commit/cut.h"
#include "cache/kernel_cache.h"

namespace ixfs {

class Store {
 public:
  // The longest that a plain change waits for a cut, give or take a tick.
  static constexpr Duration kCutDelay = std::chrono::milliseconds(400);

  struct Options {
    // Absent to read the store as it stands, and change nothing.
    std::optional<Role> role;
    Duration grace = std::chrono::seconds(30);
    Profiles profiles = built_in_profiles();
  };

  using Lock = std::unique_lock<std::mutex>;

  static Result<std::unique_ptr<Store>> open(Disk& disk, Clock& clock, const Options& options);

  Disk& disk() { return disk_; }
  Clock& clock() { return clock_; }
  ObjectStore& objects() { return *objects_; }
  [[nodiscard]] Role role() const { return role_; }

  // With the main mutex.
  Lock lock() { return Lock(mutex_); }
  Tree& tree() { return tree_; }
  Retired& retired() { return retired_; }
  Indexes& indexes() { return indexes_; }
  KernelCache& kernel() { return *kernel_; }
  [[nodiscard]] const Ledger& ledger() const { return *ledger_; }
  [[nodiscard]] bool durable(const Inode& inode) const {
    return !inode.deferred && inode.changed_at <= durable_tick_;
  }
  void show_postponed(Inode& database);
  // Waits, without the mutex, until the cut under way has ended.
  void await_cut(Lock& lock) { cut_ended_.wait(lock); }
  [[nodiscard]] Problems problems();
  // Why the catalog cannot be written, or null.
  [[nodiscard]] const Problem* trouble() const { return trouble_ ? &*trouble_ : nullptr; }

  // With no mutex. Each returns once what it did is durable.
  Status cut();
  Status sync(const InodeRef& inode);
  Status commit(const Commit& commit);
  // Saves even what was never fsynced, before a clean stop.
  Status save_all();
  // Moves a replica to a state whose objects are all here and verified.
  Status apply(const Header& header, const Changes& changes);
  // A replica that has caught up has no transfer to resume.
  void drop_strays();
  // Changes this node's own records, as `plan` decides under the main mutex.
  Status change_local(const std::function<Result<Changes>()>& plan);

  // Does what has come due: cuts, the end of graces, the record of damage. Call it several times a second.
  void tick();

  // Null to stop. `listener` is told under the main mutex whenever there is news for peers or waiters.
  void set_kernel(KernelCache* kernel);
  void listen(const void* who, std::function<void()> listener);

 private:
  Store(Disk& disk, Clock& clock, std::unique_ptr<ObjectStore> objects, std::unique_ptr<Ledger> ledger,
        const Options& options);

  // In recovery.cpp.
  Status recover();
  Status check_objects();
  Status become_primary();
  void resume_indexes();

  // In health.cpp.
  Status record_damage();
  void expire_names();
  void note_trouble(const Status& outcome);

  Status cut(const Commit* commit, const Inode* needed);
  void save_copies();
  Status write_and_show(const Batch& batch, const Changes& shown);
  void forget_names(const std::vector<Key>& keys);
  void announce();

  Disk& disk_;
  Clock& clock_;
  const Role role_;
  const std::unique_ptr<ObjectStore> objects_;
  const std::unique_ptr<Ledger> ledger_;

  std::mutex cut_mutex_;
  Unsaved unsaved_;
  // Files that the catalog does not name. On a replica they are transfers to resume.
  std::vector<ObjectRef> strays_;

  std::mutex mutex_;
  std::condition_variable cut_ended_;
  Tree tree_;
  Retired retired_;
  Indexes indexes_;
  std::uint64_t durable_tick_ = 0;
  Problems unsaved_problems_;
  std::optional<Problem> trouble_;
  KernelCache no_kernel_;
  KernelCache* kernel_ = &no_kernel_;
  std::map<const void*, std::function<void()>> listeners_;
};

}  // namespace ixfs
