// A plan: what one checkpoint will do with each name that it touches. Made under the store's mutex.
#pragma once

#include "cache/commit/indexes.h"

namespace ixfs {

// A commit that an engine's own call makes. It takes every claimed file that is finished, and if the commit
// file was not synced, so that no sync shows which those are, every other too.
struct Commit {
  InodeRef folder;
  std::string name;  // The commit file. A commit of a log has none, and takes the plain files in the folder
                     // and below.
  std::string source{};  // If it is being renamed into place: its present name, in the same folder.
  // Its writer is known to sync all that a commit needs, so files that it has not synced may be left out.
  bool trusts_syncs = false;
  // Asked under the store's mutex just before the commit is planned, since a fence may have come meanwhile.
  std::function<Status()> admit{};
  bool awaits_replicas = false;

  [[nodiscard]] InodeRef commit_file() const { return folder->child(source.empty() ? name : source); }
  [[nodiscard]] bool of_log() const { return name.empty(); }
};

class Plan {
 public:
  enum class Fate : std::uint8_t {
    publish,   // Replicas get it.
    keep,      // Only this node records it, and what is published under its name stays.
    withdraw,  // Only this node records it, and what is published under its name goes.
  };

  struct Item {
    Fate fate;
    InodeRef inode;     // Null if the name is gone.
    bool lost = false;  // As in Record.
  };

  // An index whose published files change.
  struct Touched {
    InodeRef folder;
    std::optional<IndexInfo> info{};  // Present if it gains files and has a commit file.
    bool new_commit = false;
  };

  // Which of the write-once files that are new are published.
  enum class Takes : std::uint8_t { synced, finished, all };
  // For a commit whose commit file exists.
  static Takes takes_of(const Commit& commit, const Backlog& backlog);
  static bool is_taken(const Inode& file, Takes takes);

  Plan(Tree& tree, Indexes& indexes, const Catalog& catalog, Clock& clock)
      : tree_(tree), indexes_(indexes), catalog_(catalog), clock_(clock) {}

  // In this order: an earlier decision on a name stands.
  void add(const Commit& commit);
  void add_backlog();
  void add_dirty();
  void add_other_names();

  [[nodiscard]] bool commits(InodeNumber folder) const { return committing_.contains(folder); }
  [[nodiscard]] const std::map<Key, Item>& items() const { return items_; }
  [[nodiscard]] const std::vector<Touched>& touched() const { return touched_; }

 private:
  void add_all(const Backlog::Due& due);
  void add_harmless(const Backlog::Due& due);
  void publish_files(const Inode& folder, Takes takes);
  void withdraw_deleted(const Inode& folder, const std::vector<std::string>& names);
  IndexInfo& advance(const InodeRef& folder, bool new_commit);
  Item decide(const Key& key);
  void decide_on(const Key& key, Fate fate, InodeRef inode);

  Tree& tree_;
  Indexes& indexes_;
  const Catalog& catalog_;
  Clock& clock_;
  std::map<Key, Item> items_;
  std::set<InodeNumber> committing_;
  std::vector<Touched> touched_;
};

}  // namespace ixfs
