// A checkpoint: one point-in-time picture of what changed, made durable and then published.
// The store's catalog mutex is held throughout; its main mutex too, except during `save`.
#pragma once

#include "cache/commit/large_files.h"
#include "cache/commit/plan.h"
#include "cache/objects/draft_copy.h"

namespace ixfs {

// Files whose bytes could not be made durable. Such a file keeps its last good version, and holds up no
// other.
using Unsaved = std::map<InodeNumber, Problem>;

// The copy of a large draft that was made before a checkpoint, so that the checkpoint need not make it.
struct DraftCopy {
  // These three are of the draft's inode, when the copying began.
  Version draft;
  std::uint64_t changed_at = 0;
  std::uint32_t writers = 0;
  Version copy{};
};
using DraftCopies = std::map<InodeRef, DraftCopy>;

class Checkpoint {
 public:
  // What it must save, or else fail.
  struct Demands {
    std::vector<const Commit*> commits;  // Of different indexes.
    std::set<const Inode*> files;
    DraftCopies copies;
    bool restores = false;  // As in Batch.

    [[nodiscard]] bool include(const Inode& file) const;
  };

  Checkpoint(Tree& tree, Indexes& indexes, LargeFiles& large_files, Catalog& catalog, ObjectStore& objects,
             Clock& clock, HistoryId history)
      : tree_(tree),
        indexes_(indexes),
        large_files_(large_files),
        catalog_(catalog),
        objects_(objects),
        clock_(clock),
        history_(history),
        plan_(tree, indexes, catalog, clock) {}

  // Plans what to do with each name, and freezes the files.
  Status take(Demands demands);
  // All that can fail. A file in `unsaved` has failed before, and is given up on if it fails again.
  Status save(Unsaved& unsaved) WITH_CATALOG_MUTEX;
  // Whether `save` failed over a file that the caller did not ask for, so that a second checkpoint would
  // pass.
  [[nodiscard]] bool worth_retrying() const { return worth_retrying_; }

  // Makes the saved state current. Returns the names that the kernel must look up afresh.
  std::vector<Key> finish() WITH_CATALOG_MUTEX WITH_STORE_MUTEX;
  // Leaves everything for a later checkpoint.
  void abandon();

 private:
  struct Capture {
    InodeRef inode;
    Version version{};
    std::string path{};
    bool published = false;
    bool in_commit = false;
    bool needed = false;
    bool finalises = false;  // It is a finished write-once file, which becomes immutable.
    bool draft = false;      // Made durable, but with no checksum, since it may yet change in place.
    // The draft as it was copied, if what is published must be a copy: because the kernel could still write
    // to the draft, or else because it is mostly holes.
    std::optional<Version> copied_from{};
    bool sparse = false;                      // That second case.
    bool copied_early = false;                // So `version` is the copy already.
    InodeNumber journal = InodeNumber::none;  // For a database that is not whole without it.
    bool lags = false;
    bool failed = false;
    bool left_out = false;  // It has no good version, so its names keep what they had.
  };

  void capture(Capture& file);
  // Null if there is none, or if the file has been synced or closed since.
  [[nodiscard]] const DraftCopy* early_copy_of(const InodeRef& file) const;
  Status save(Capture& file);
  void give_up_on(InodeNumber number, Capture& file);
  [[nodiscard]] std::optional<Version> lagging_version(const Capture& file) const;
  // What the catalog has under its first name. Empty if that is nothing, or another file.
  [[nodiscard]] Version recorded_version(const Inode& file) const;
  [[nodiscard]] std::optional<Version> last_good(InodeNumber number) const;
  void fill_batch();
  // Whether the draft may have been written since its copy was begun. Then it stays a draft.
  bool has_outgrown_copy(const Capture& file) WITH_STORE_MUTEX;
  void finalise(Capture& file, std::vector<Key>& rebound) WITH_STORE_MUTEX;

  Tree& tree_;
  Indexes& indexes_;
  LargeFiles& large_files_;
  Catalog& catalog_;
  ObjectStore& objects_;
  Clock& clock_;
  const HistoryId history_;

  Plan plan_;
  Demands demands_;
  LargeFiles::Scopes insisted_;
  std::map<Key, Record> records_;
  std::map<InodeNumber, Capture> captures_;
  Batch batch_;
  bool worth_retrying_ = false;
};

}  // namespace ixfs
