// What a folder holds. A file that nobody uses may be *asleep*: it then has no inode, only its record, and
// gets one again when it is asked for. Guarded by the store's mutex.
#pragma once

#include <set>

#include "cache/catalog/record.h"
#include "cache/tree/inode_state.h"

namespace ixfs {

struct Inode;
using InodeRef = std::shared_ptr<Inode>;
class Tree;

// The traits of the name that was last asked about. One request asks about the same name many times, and
// matching it against the patterns is slow.
class TraitsMemo {
 public:
  Traits recall(const ProfileRef& profile, const std::string& name) {
    if (name == name_ && profile == profile_) return traits_;
    name_ = name;
    profile_ = profile;
    return traits_ = profile->traits(name);
  }

 private:
  ProfileRef profile_;
  std::string name_;
  Traits traits_;
};

struct Index {
  IndexInfo info;
  // A commit of this incarnation is published.
  bool committed = false;
  // A checkpoint is changing what is published of it, and removals must wait.
  bool busy = false;

  // A writer session holds its lock.
  bool locked = false;
  // Its last commit file has gone, and the next checkpoint withdraws all that is published of it.
  bool dropped = false;
  // It has been restored to a past state, which must be published in one step.
  bool restored = false;

  // Names that the last commit may need, and that are gone all the same.
  std::set<std::string> lost{};
  WallTime lost_since{};
  // The names that a commit must look at, whether they exist or not, so that its cost does not grow with the
  // index. Every other name is *settled*; see active_names.h. Until the first commit, all names are active.
  std::optional<absl::btree_set<std::string>> active{};
  TraitsMemo traits_memo{};
};

// A file that is asleep, with the few fields of its inode that its record lacks.
struct Sleeper {
  RecordRef record;
  std::uint32_t generation = 0;
  bool changed = false;
  // Mutable, since a change of role moves it without waking the file.
  mutable InodeState state = InodeState::of_record(false);
};

class Folder {
 public:
  struct ByName {
    using is_transparent = void;
    static std::string_view name_of(std::string_view name) { return name; }
    static std::string_view name_of(const Sleeper& file) { return file.record->key.name; }
    bool operator()(const auto& a, const auto& b) const { return name_of(a) < name_of(b); }
  };

  using Entries = std::map<std::string, InodeRef, std::less<>>;
  using EntryList = std::vector<std::pair<std::string, InodeRef>>;  // In the order of their names.
  using Sleepers = absl::btree_set<Sleeper, ByName>;

  Folder(Tree& tree, Inode& inode) : tree_(tree), inode_(inode) {}

  // These wake what they return. Null if there is none.
  InodeRef find(std::string_view name);
  const Entries& entries();
  // Those under the active names of an index, and all of any other folder.
  EntryList active_entries();
  void activate(const std::string& name) const {
    if (index && index->active) index->active->insert(name);
  }
  void deactivate(const std::string& name) const {
    if (index && index->active) index->active->erase(name);
  }

  // Between them, every entry.
  [[nodiscard]] const Entries& awake() const { return awake_; }
  [[nodiscard]] const Sleepers& asleep() const { return asleep_; }
  [[nodiscard]] bool contains(std::string_view name) const {
    return hashed_.contains(name) || asleep_.contains(name);
  }
  [[nodiscard]] std::size_t size() const { return awake_.size() + asleep_.size(); }

  std::uint32_t subfolders = 0;
  bool local = false;  // Nothing under it travels.
  std::unique_ptr<Index> index;

 private:
  friend class Tree;

  InodeRef wake(Sleepers::const_iterator sleeper);
  void add_awake(const std::string& name, InodeRef inode);
  Entries::node_type take_awake(std::string_view name);

  Tree& tree_;
  Inode& inode_;
  Entries awake_;
  // The same entries. A search of the map misses the processor's cache at each step.
  absl::flat_hash_map<std::string_view, Entries::iterator, std::hash<std::string_view>, std::equal_to<>>
      hashed_;
  Sleepers asleep_;
};

}  // namespace ixfs
