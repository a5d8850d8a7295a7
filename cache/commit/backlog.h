// The backlog: the indexes whose folders may differ from what is published of them, and when a checkpoint is
// to make that good. It is what makes quiet folders converge, whether or not any commit was recognised.
// Guarded by the store's mutex.
#pragma once

#include <functional>

#include "cache/commit/active_names.h"
#include "cache/tree/tree.h"

namespace ixfs {

// How an index's claimed names differ from what is published.
struct Difference {
  Folder::Entries changed;  // New files, and those with other bytes.
  std::vector<std::string> deleted;
  std::string being_written;     // A file that is open for writing, if there is one.
  InodeRef new_commit_file;      // The last of `changed` that has a commit file's name.
  bool has_commit_file = false;  // New or not.
  bool keeps_commit = false;     // A published commit file is still there.

  [[nodiscard]] bool empty() const { return changed.empty() && deleted.empty(); }
};

class Backlog {
 public:
  // Deletes wait for a pause, so that removing a whole index is not published file by file.
  static constexpr Duration kDeletesQuiet = std::chrono::milliseconds(400);
  static constexpr Duration kQuiet = std::chrono::seconds(1);

  // Why a folder is looked at.
  enum class Occasion : std::uint8_t {
    deletes_paused,
    quiet,
    asked,     // For a position or a change of role, which must cover all that was done before.
    finished,  // What is there is complete, whoever has it open: it was renamed into place, or a writer
               // begins.
  };

  // How much of a difference can be published without showing a mixture.
  enum class Scope : std::uint8_t {
    nothing,
    deletes,
    additions,  // And finished write-once files under new names, which no published commit can refer to.
    all,
  };

  struct Due {
    InodeRef folder;
    Occasion occasion;
    Difference difference;
    Scope scope;
  };

  Backlog(Tree& tree, const State& published, Clock& clock)
      : tree_(tree), published_(published), clock_(clock) {}

  void note_change(const Inode& folder);
  void note_delete(const Inode& folder);
  // Puts the folder on the list, but does not delay one that is there.
  void note_difference(const Inode& folder);
  // A writer has closed a file or let go of the lock, so what had to wait for that may go.
  void recheck(const Inode& folder);
  // Has the next checkpoint take the folders that `choose` picks, without waiting for quiet.
  void hurry(Occasion occasion, const std::function<bool(const Inode&)>& choose);
  void forget(const Inode& folder) { entries_.erase(folder.number); }
  void clear() { entries_.clear(); }

  // The folders that have been quiet for long enough. Their files are hashed and synced before any checkpoint
  // takes them, so that they hold up no other index; then call `note_saved`, which does nothing if they have
  // changed.
  [[nodiscard]] std::vector<InodeRef> to_be_saved() const;
  void note_saved(const Inode& folder);
  [[nodiscard]] bool any_due() const;
  // When some folder will next be due, or will have to be saved.
  [[nodiscard]] Instant next_due() const;
  // For a checkpoint, which must call `note_change` for each if it fails.
  std::vector<Due> take_due();

  [[nodiscard]] std::vector<InodeRef> folders() const;
  // Whether it has new or changed files that are not published.
  [[nodiscard]] bool owes_files(const Inode& folder) const;
  [[nodiscard]] bool is_finished(const Inode& folder) const;
  [[nodiscard]] Difference difference_of(const Inode& folder) const;
  [[nodiscard]] static Scope scope_of(const Inode& folder, const Difference& difference, Occasion occasion);

 private:
  struct Entry {
    std::optional<Instant> quiet_at{};
    std::optional<Instant> deletes_at{};
    std::optional<Occasion> ready{};
  };

  Entry& put_off(const Inode& folder) ABSL_EXCLUSIVE_LOCKS_REQUIRED(between_stripes_);
  [[nodiscard]] std::optional<Occasion> occasion_of(const Entry& entry) const;

  Tree& tree_;
  const State& published_;
  Clock& clock_;
  Mutex between_stripes_;  // For `note_change`, `note_delete` and `recheck`, for which a stripe is enough.
  absl::btree_map<InodeNumber, Entry> entries_;
};

}  // namespace ixfs
