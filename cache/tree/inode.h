// An inode of the live tree. Every field is guarded by the store's mutex; a Content has its own.
// A field that its record lacks must either keep a file awake, in dormancy.cpp, or be kept in a Sleeper.
#pragma once

#include "cache/base/store_locks.h"
#include "cache/objects/content.h"
#include "cache/tree/folder.h"

namespace ixfs {

// What a replica last showed of a database's change counter, and for which version.
struct ChangeCounter {
  std::uint64_t edits = 0;
  std::uint32_t stored = 0;
  std::uint32_t shown = 0;
  // A fork has since given it other bytes, whose counter may be one that readers have seen.
  bool undone = false;
};

struct Link {
  Inode* folder = nullptr;
  std::string name;

  bool operator==(const Link&) const = default;
  // The database's name, if this is that of its journal or its log.
  [[nodiscard]] Link without(std::string_view suffix) const {
    return {folder, name.substr(0, name.size() - suffix.size())};
  }
};

// What stat and listings show.
constexpr unsigned kNumberBits = 40;
constexpr std::uint64_t visible_number_of(InodeNumber number, std::uint32_t generation) {
  return raw(number) | (std::uint64_t{generation} << kNumberBits);
}
constexpr InodeNumber number_in(std::uint64_t visible) {
  return InodeNumber{visible % (1ULL << kNumberBits)};
}
constexpr std::uint32_t generation_in(std::uint64_t visible) { return visible >> kNumberBits; }

struct Inode : std::enable_shared_from_this<Inode> {
  InodeNumber number = InodeNumber::none;
  // Counts the inodes that had this number before, so that new content shows as a new st_ino.
  std::uint32_t generation = 0;
  Attributes attributes;
  std::unique_ptr<Content> content;  // For a regular file.
  std::unique_ptr<Folder> folder;    // For a folder.
  // A database's first name is the one that SQLite last used, as far as is known. Beside the others there may
  // be old journals and logs, as `cp -al` leaves them.
  std::vector<Link> links;

  // For a database on a replica: its newest record, which is shown once no reader holds a lock.
  RecordRef postponed;
  std::unique_ptr<ChangeCounter> counter;
  // For a database on the primary whose newest transactions are in another file: what checkpoints record in
  // place of its own bytes.
  std::unique_ptr<Version> committed;

  // The tree's count of changes at its last change that a checkpoint must record.
  std::uint64_t changed_at = 0;
  std::uint32_t writers = 0;  // Handles open for writing.
  // Of Dormancy, since its name was last used. A file with two names may be found under two stripes at once.
  std::atomic<std::uint8_t> idle_rounds = 0;
  // Of the store's mutex: a folder's own, and for a file that of a folder where it has a name.
  std::atomic<Stripe> stripe = 0;

  InodeState state;
  bool locked = false;    // Someone holds a lock on it.
  bool observed = false;  // The tree's observer hears of its changes.

  [[nodiscard]] std::uint64_t visible_number() const { return visible_number_of(number, generation); }
  [[nodiscard]] bool is_root() const { return number == InodeNumber::root; }
  [[nodiscard]] bool linked() const { return is_root() || !links.empty(); }
  // For a folder: the one that holds it.
  [[nodiscard]] Inode* parent() const { return links.empty() ? nullptr : links.front().folder; }
  // Of its first name, which it must have.
  [[nodiscard]] Key key() const { return {parent()->number, links.front().name}; }
  [[nodiscard]] Index* index() const { return folder ? folder->index.get() : nullptr; }

  [[nodiscard]] InodeRef child(std::string_view name) const { return folder->find(name); }

  // Whether this folder is `ancestor` or lies under it.
  [[nodiscard]] bool within(const Inode& ancestor) const {
    const Inode* at = this;
    while (at != nullptr && at != &ancestor) at = at->parent();
    return at != nullptr;
  }
};

// Whether a program made it on a replica or in a pin, so that it exists on this node alone.
inline bool is_local_write(const Inode& inode) { return is_local(inode.number) && inode.state.ephemeral(); }

// The regular file whose name is `name` without that suffix, or null.
InodeRef stem_of(const Inode& folder, std::string_view name, std::string_view suffix);
// The regular file whose rollback journal `name` would be, or null.
InodeRef journalled_by(const Inode& folder, std::string_view name);
// The same, if that file is a database.
InodeRef database_with_journal(const Inode& folder, std::string_view name);
// The regular file that has the name of its first name's journal, or null.
InodeRef journal_of(const Inode& database);
// The same, if checkpoints pass over that file. They then pass over the database's open transaction too.
InodeRef transient_journal_of(const Inode& database);
// Whether a journal beside any of its names is open for writing.
bool has_open_journal(const Inode& database);
// Whether its journalled transaction is being made, or will be rolled back by whichever name the database is
// opened. If not, a connection that uses it has found no hot journal: the one we know is beside another name.
bool is_being_journalled(const Inode& database);
// A journal's first bytes are written before its database is changed, and cleared to commit.
bool journal_is_live(Content& journal);

// The nearest index whose profile could name that file, and the file's path from there. Null if there is
// none.
std::pair<Inode*, std::string> index_above(const Inode& folder, const std::string& name);

Traits traits_of(const Inode& folder, const std::string& name);
// The same, for a caller that knows what has the name: `inode`, or nothing.
Traits traits_of(const Inode& folder, const std::string& name, const Inode* inode);
// The traits of the first of its names that is not plain.
Traits traits_of(const Inode& inode);

// From the root, without a leading slash; "." for the root, and empty for an inode with no name.
std::string path_of(const Inode& inode);
std::string path_of(const Inode& folder, std::string_view name);

}  // namespace ixfs
