// Which processes have made changes that a crash of the daemon would lose. Under a supervisor they outlive
// such a crash, so the next change or fsync of each then fails once. Without a listener it notes nothing.
// Guarded by the store's mutex.
#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <set>

#include "cache/tree/inode.h"
#include "lockmgr/processes.h"

namespace ixfs {

class UnsavedChanges {
 public:
  enum class State : std::uint8_t { saved, unsaved, lost };

  // Whoever calls fsync next, as with the kernel's own errors of writeback.
  static constexpr pid_t kAnyone = -1;

  // It hears of each process whose state has changed.
  void listen(std::function<void(pid_t, State)> listener) { listener_ = std::move(listener); }
  [[nodiscard]] bool wanted() const { return listener_ != nullptr; }
  [[nodiscard]] bool empty() const { return unsaved_.empty(); }

  void note(pid_t process, const InodeRef& file);
  // Takes the tree's counts of all changes and of the durable ones.
  void note_saved(std::uint64_t changes, std::uint64_t durable);

  void note_lost(pid_t process);
  [[nodiscard]] bool any_lost() const { return !lost_.empty(); }
  // True once for a process whose changes were lost.
  bool take_loss(pid_t process);
  // The loss of a process that has ended becomes `kAnyone`'s.
  void pass_on_from_ended(Processes& processes);

 private:
  struct Unsaved {
    // Checkpoints pass over some files, so the count says nothing until none of these is left.
    std::set<std::weak_ptr<Inode>, std::owner_less<>> files;
    std::uint64_t changes = 0;
  };

  void tell(pid_t process) const;

  std::function<void(pid_t, State)> listener_;
  Mutex between_stripes_;  // For `note`, for which a stripe is enough.
  std::map<pid_t, Unsaved> unsaved_;
  std::set<pid_t> lost_;
};

}  // namespace ixfs
