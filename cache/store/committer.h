// Makes the primary's changes durable and publishes them. Each call stages its own files, and then
// shares a checkpoint with all the others that are waiting. It returns once what it did is durable. Any
// thread.
#pragma once

#include "cache/commit/checkpoint.h"
#include "cache/store/catalog_writer.h"
#include "cache/store/commit_queue.h"
#include "cache/store/node_role.h"
#include "cache/store/stager.h"

namespace ixfs {

class Committer {
 public:
  // The longest that a plain change waits for a checkpoint, give or take a tick.
  static constexpr Duration kCheckpointDelay = std::chrono::milliseconds(400);
  // Or this long while a large file that is closed lags, so that what was done after it seldom shows first.
  static constexpr Duration kDelayForLargeFiles = std::chrono::milliseconds(1500);

  Committer(Namespace& names, CatalogWriter& writer, Stager& stager, StallWatch& stall_watch,
            const NodeRole& role, Catalog& catalog, ObjectStore& objects, Clock& clock)
      : names_(names),
        writer_(writer),
        stager_(stager),
        stall_watch_(stall_watch),
        role_(role),
        catalog_(catalog),
        objects_(objects),
        clock_(clock) {}

  // Takes the plain changes so far, and the indexes that have come due.
  Status checkpoint() WITHOUT_STORE_MUTEX { return checkpoint({}); }
  Status sync(const InodeRef& inode) WITHOUT_STORE_MUTEX;
  // Only the first half of that: the file's bytes reach the disk, and no checkpoint is made.
  Status stage(const Inode& file) WITHOUT_STORE_MUTEX;
  Status commit(const Commit& commit) WITHOUT_STORE_MUTEX;
  // Publishes an index's files as they are, without waiting for quiet, unless it has a writer by then.
  Status publish_finished(const Inode& index) WITHOUT_STORE_MUTEX;
  // Afterwards the position covers all that was done before, but for what a writer has yet to commit: in
  // that file or folder, or anywhere.
  Status publish_under(const Inode& top) WITHOUT_STORE_MUTEX;
  Status publish_all() WITHOUT_STORE_MUTEX { return publish_under(*names_.root()); }
  // As `publish_all`, but it waits for no replica, and also saves each file that `choose` picks, even if that
  // was never fsynced.
  Status save(const std::function<bool(const Inode&)>& choose) WITHOUT_STORE_MUTEX;
  // Has checkpoints record those transient journals that `choose` picks.
  void record_journals(const std::function<bool(const Inode&)>& choose) WITH_STORE_MUTEX;

  // Makes the next checkpoint due at once, for a commit whose engine does not wait for it. The listener hears
  // of that under the store's mutex, and null stops it.
  void hurry() WITH_STORE_MUTEX;
  void listen(std::function<void()> on_hurry);
  // The tree has been restored to a past state, so what the next checkpoint replaces is a milestone.
  void note_restore() WITH_STORE_MUTEX { restored_ = true; }
  // The position of the last such milestone.
  [[nodiscard]] Position last_restored_over() const WITH_STORE_MUTEX { return last_restored_over_; }

  // Makes a checkpoint if one has come due.
  void tick() WITHOUT_STORE_MUTEX;
  Instant next_due() WITH_STORE_MUTEX;

  // The files that cannot be made durable.
  [[nodiscard]] const Problems& problems() const WITH_STORE_MUTEX { return unsaved_problems_; }
  [[nodiscard]] Problems stalls() const WITH_STORE_MUTEX { return stall_watch_.problems(); }
  [[nodiscard]] const CommitQueue& queue() const { return queue_; }
  // The node has stepped down, and dropped what it had not saved.
  void forget_changes() WITH_CATALOG_MUTEX WITH_STORE_MUTEX;

 private:
  using Group = CommitQueue::Group;
  enum class Attempt : std::uint8_t { saved, failed, worth_retrying };
  enum class Sending : std::uint8_t { early, with_update };

  // A checkpoint that also takes the backlog of the indexes that `choose` picks, and the large files in
  // `scope`.
  Status publish(const Inode& scope, Backlog::Occasion occasion,
                 const std::function<bool(const Inode&)>& choose, Sending sending) WITHOUT_STORE_MUTEX;
  // Those that the commit will take, and must publish as copies.
  Result<DraftCopies> copy_large_drafts(StoreLock& lock, const Commit& commit,
                                        const std::function<void()>& on_progress) WITH_STORE_MUTEX;
  Status checkpoint(CommitQueue::Request request) WITHOUT_STORE_MUTEX;
  void save_group(const Group& group) WITHOUT_STORE_MUTEX;
  // Makes one checkpoint, and sets the outcomes.
  Attempt attempt(const Group& group) WITH_CATALOG_MUTEX WITHOUT_STORE_MUTEX;
  // When the plain changes so far must be saved.
  Instant checkpoint_at() WITH_STORE_MUTEX;
  // The files besides its own that an fsync saves.
  struct Company {
    std::vector<InodeRef> drafts;
    std::vector<LargeFiles::LagRef> large;
  };
  Company company_of(const Inode& inode, bool durable) WITH_STORE_MUTEX;
  Status stage_for_sync(StoreLock& lock, const InodeRef& inode, const Company& company, EarlySendRef& send,
                        const std::function<void()>& on_progress) WITH_STORE_MUTEX;
  void note_synced(Inode& inode) WITH_STORE_MUTEX;

  Namespace& names_;
  CatalogWriter& writer_;
  Stager& stager_;
  StallWatch& stall_watch_;
  const NodeRole& role_;
  Catalog& catalog_;
  ObjectStore& objects_;
  Clock& clock_;

  CommitQueue queue_;
  bool hurried_ ABSL_GUARDED_BY(kStoreMutex) = false;
  bool restored_ ABSL_GUARDED_BY(kStoreMutex) = false;
  Position last_restored_over_ ABSL_GUARDED_BY(kStoreMutex);
  std::function<void()> on_hurry_ ABSL_GUARDED_BY(kStoreMutex);
  Unsaved unsaved_ ABSL_GUARDED_BY(kCatalogMutex);
  Problems unsaved_problems_ ABSL_GUARDED_BY(kStoreMutex);  // A copy, for health.
};

}  // namespace ixfs
