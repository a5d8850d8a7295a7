// Which folders are indexes, and what the removal of a name means for one. Guarded by the store's mutex.
#pragma once

#include "cache/catalog/catalog.h"
#include "cache/commit/backlog.h"
#include "cache/tree/retired.h"

namespace ixfs {

class Indexes {
 public:
  enum class Removal : std::uint8_t {
    harmless,
    lost,     // A committed file went that the last commit may need, so the delete is withheld.
    dropped,  // The last commit file went, and the index with it.
  };

  struct Remover {
    bool is_writer = false;
    Retired::Deleter deleter{};
  };

  Indexes(Tree& tree, Retired& retired, const Catalog& catalog, Clock& clock, Profiles profiles,
          Duration grace)
      : tree_(tree),
        retired_(retired),
        catalog_(catalog),
        clock_(clock),
        profiles_(std::move(profiles)),
        grace_(grace),
        backlog_(tree, catalog.published(), clock) {}

  [[nodiscard]] const std::set<InodeNumber>& all() const { return all_; }
  [[nodiscard]] const Profiles& profiles() const { return profiles_; }
  [[nodiscard]] Duration grace() const { return grace_; }
  Backlog& backlog() { return backlog_; }
  // The records of its claimed names, as they are published or previewed.
  [[nodiscard]] std::vector<RecordRef> commit_of(const Inode& folder) const;
  [[nodiscard]] static bool has_commit_file(const Inode& folder);
  // Whether the last commit may use what is published under that name.
  [[nodiscard]] bool may_be_committed(const Inode& folder, const std::string& name) const;

  // Whether the name is that of a draft which no commit can miss, so that removing it concerns nothing else.
  [[nodiscard]] bool is_unused_draft(const Inode& folder, const std::string& name) const;
  // The profile that would make the folder an index if this file were locked, or null.
  [[nodiscard]] ProfileRef locked_by(const Inode& folder, const std::string& name) const;
  void adopt(Inode& folder, const ProfileRef& profile);
  // Makes the folder an index if `name`, which is there or about to be, shows it to be one.
  void recognise(Inode& folder, const std::string& name, std::string_view ignoring = {});
  // Sets up a folder from its record.
  void restore(Inode& folder, const Shared<IndexInfo>& info);
  void forget(Inode& folder);
  // Makes it an ordinary folder again if nothing of the engine's is left, and no writer holds its lock.
  void forget_if_empty(Inode& folder);

  // `name`, whose traits were as given, has just been unlinked.
  Removal removed(Inode& folder, const std::string& name, const InodeRef& inode, Traits traits, Remover by);
  // The files that were fsynced for the next commit may not be in it after all.
  static void abandon_commit(Inode& folder);
  // Begins the name's grace.
  void retire(Retired::Name name);

 private:
  void drop(Inode& folder);
  void touch_unpublished(const Inode& folder);

  Tree& tree_;
  Retired& retired_;
  const Catalog& catalog_;
  Clock& clock_;
  const Profiles profiles_;
  const Duration grace_;
  std::set<InodeNumber> all_;
  Backlog backlog_;
};

}  // namespace ixfs
