// A plan: what one cut will do with each name that it touches. Made under the store's mutex.
#pragma once

#include "cache/catalog/ledger.h"
#include "cache/commit/indexes.h"

namespace ixfs {

// An engine's commit.
struct Commit {
  InodeRef folder;
  std::string name;      // The commit file.
  std::string source{};  // If it is being renamed into place: its present name, in the same folder.
  // Asked under the store's mutex just before the commit is planned, since a fence may have come meanwhile.
  std::function<Status()> admit{};
  bool copied_in = false;  // Some of the files came from a copy tool, which syncs nothing.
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
    bool lost = false;  // These two as in Record.
    bool copied = false;
  };

  // An index whose published commit changes.
  struct Touched {
    InodeRef folder;
    std::optional<IndexInfo> committed;  // Absent if only deletes are published.
    bool copy = false;
  };

  Plan(Tree& tree, Indexes& indexes, const Ledger& ledger, Clock& clock)
      : tree_(tree), indexes_(indexes), ledger_(ledger), clock_(clock) {}

  // In this order: an earlier decision on a name stands.
  void add(const Commit& commit);
  void add_due();
  void add_dirty();

  [[nodiscard]] const std::map<Key, Item>& items() const { return items_; }
  [[nodiscard]] const std::vector<Touched>& touched() const { return touched_; }

 private:
  void commit(const InodeRef& folder, const Folder::Entries& names, bool only_synced, bool copy);
  void copy(const InodeRef& folder);
  void deletes(const InodeRef& folder);
  [[nodiscard]] Item decide(const Key& key) const;
  [[nodiscard]] bool published_as_it_is(const Key& key, const Inode& inode) const;
  void decide_on(const Key& key, Fate fate, InodeRef inode);

  Tree& tree_;
  Indexes& indexes_;
  const Ledger& ledger_;
  Clock& clock_;
  std::map<Key, Item> items_;
  std::vector<Touched> touched_;
};

}  // namespace ixfs
