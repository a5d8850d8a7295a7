// Which folders are indexes, and what a name's coming or going means for one. Guarded by the store's mutex.
#pragma once

#include <functional>

#include "cache/catalog/state.h"
#include "cache/tree/retired.h"
#include "cache/tree/tree.h"

namespace ixfs {

class Indexes {
 public:
  // The writer's deletes wait for a pause, so that removing a whole index is not published file by file.
  static constexpr Duration kDeletesQuiet = std::chrono::milliseconds(400);
  static constexpr Duration kCopyQuiet = std::chrono::seconds(1);

  enum class Removal : std::uint8_t {
    harmless,
    lost,     // A committed file went that the last commit may need.
    dropped,  // The last commit file went, and the index with it.
  };

  struct Remover {
    bool is_writer = false;
    bool holds_lock = false;
  };

  Indexes(Tree& tree, Retired& retired, const State& published, Clock& clock, Profiles profiles,
          Duration grace)
      : tree_(tree),
        retired_(retired),
        published_(published),
        clock_(clock),
        profiles_(std::move(profiles)),
        grace_(grace) {}

  [[nodiscard]] const std::set<InodeNumber>& all() const { return all_; }
  [[nodiscard]] Duration grace() const { return grace_; }
  // The published records of its claimed names.
  [[nodiscard]] std::vector<RecordRef> commit_of(const Inode& folder) const;
  [[nodiscard]] static bool has_commit_file(const Inode& folder);

  // The profile that would make the folder an index if this file were locked, or null.
  [[nodiscard]] ProfileRef locked_by(const Inode& folder, const std::string& name) const;
  void adopt(Inode& folder, const ProfileRef& profile);
  // Makes the folder an index if `name`, which is there or about to be, shows it to be one.
  void recognise(Inode& folder, const std::string& name, std::string_view ignoring = {});
  // Sets up a folder from its record.
  void restore(Inode& folder, const Shared<IndexInfo>& info);
  void forget(Inode& folder);
  // Makes it an ordinary folder again if nothing of the engine's is left. Not while its lock is held.
  void forget_if_empty(Inode& folder);

  // `name`, whose traits were as given, has just been unlinked.
  Removal removed(Inode& folder, const std::string& name, const InodeRef& inode, Traits traits, Remover by);
  // The files that were fsynced for the next commit may not be in it after all.
  static void abandon_commit(Inode& folder);
  void retire(Key key, InodeRef inode, bool kept = false);

  // Someone who is not its writer is changing the index, as a copy tool does.
  void note_copy(Inode& folder);
  void note_deletes(Inode& folder);
  // Has the next cut take the unpublished copies that `choose` picks, without waiting for quiet.
  void hurry_copies(const std::function<bool(const Inode&)>& choose);
  void hurry_deletes();
  // The indexes that are owed something by now.
  [[nodiscard]] std::vector<InodeRef> due();

 private:
  [[nodiscard]] static bool shows_index(const Profile& profile, const Inode& folder, const std::string& name,
                                        std::string_view ignoring);
  void drop(Inode& folder);

  Tree& tree_;
  Retired& retired_;
  const State& published_;
  Clock& clock_;
  const Profiles profiles_;
  const Duration grace_;
  std::set<InodeNumber> all_;
  std::set<InodeNumber> waiting_;  // Those that may have something due.
};

// The time that marks a copy to be taken at once, even with files open.
constexpr Instant kAtOnce = Instant::min();

}  // namespace ixfs
