#include "fusefs/rules/wal_readers.h"

#include <algorithm>
#include <array>

#include "fusefs/commits/wal_format.h"

namespace ixfs {
namespace {

// A log that was published as a plain file has transactions that the database lacks.
bool has_log(const Inode& folder, const std::string& database) {
  return folder.folder->contains(database + std::string(kWalSuffix));
}

// Whether its commits now go to another inode.
bool has_successor(const Tree& tree, const Inode& database) {
  return database.state.superseded() && tree.file(database.number) != nullptr;
}

bool is_in_wal_mode(Content& database) {
  std::array<char, kBytesToJournalMode> start{};
  return database.read(0, start) && journal_mode_of({start.data(), start.size()}) == JournalMode::wal;
}

}  // namespace

InodeRef WalReaders::find(StoreLock& lock, const Inode& folder, const std::string& name) {
  const std::string_view suffix = name.ends_with(kWalSuffix) ? kWalSuffix : kWalIndexSuffix;
  const InodeRef database = stem_of(folder, name, suffix);
  if (!database) return nullptr;
  const Key used{folder.number, name.substr(0, name.size() - suffix.size())};
  if (has_log(folder, used.name)) return nullptr;

  if (!views_.contains(database.get())) {
    if (!may_begin(*database)) return nullptr;
    const Version version = database->content->peek();
    if (!lock.unlocked([&] { return is_in_wal_mode(*database->content); }) || !may_begin(*database) ||
        has_log(folder, used.name) || !version.same_bytes(database->content->peek()))
      return nullptr;
    if (!views_.contains(database.get())) begin(database);
  }
  View& view = views_.at(database.get());
  view.names.insert(used);
  return suffix == kWalSuffix ? view.wal : view.wal_index;
}

InodeRef WalReaders::resume(const InodeRef& database, bool wal_index) {
  if (!views_.contains(database.get())) begin(database);
  View& view = views_.at(database.get());
  view.header_amended = true;
  return wal_index ? view.wal_index : view.wal;
}

bool WalReaders::may_begin(const Inode& database) const {
  return (volume_.replica() || is_local(database.number)) && !is_local_write(database) &&
         SqliteLocks(lock_table_).connected(database);
}

void WalReaders::begin(const InodeRef& database) {
  StoreLock::assert_whole();
  const auto empty_file = [&]() WITH_STORE_MUTEX {
    InodeRef file = volume_.tree().make(volume_.tree().next_local_number(), database->attributes);
    databases_[file.get()] = database;
    return file;
  };
  views_[database.get()] = {database, empty_file(), empty_file()};
}

WalReaders::View WalReaders::end(const Inode& database) {
  StoreLock::assert_whole();
  View view = std::move(views_.extract(&database).mapped());
  databases_.erase(view.wal.get());
  databases_.erase(view.wal_index.get());
  if (view.header_amended) volume_.kernel().invalidate_bytes(*view.database);
  return view;
}

InodeRef WalReaders::database_of(const InodeRef& file) const {
  const auto found = databases_.find(file.get());
  return found != databases_.end() ? found->second : file;
}

LockKey WalReaders::read_lock_of(const Inode& database) const {
  const auto found = views_.find(&database);
  return LockKey::of(file_id_of(found != views_.end() ? *found->second.wal_index : database));
}

void WalReaders::show_header(const Inode& database, std::span<char> start) {
  const auto found = views_.find(&database);
  if (found == views_.end() || journal_mode_of({start.data(), start.size()}) != JournalMode::rollback) return;
  set_wal_mode(start);
  found->second.header_amended = true;
}

void WalReaders::let_go(const InodeRef& file) {
  const auto found = views_.find(database_of(file).get());
  if (found == views_.end()) return;
  const View& view = found->second;
  if (lock_table_.find(LockKey::of(file_id_of(*view.database))) == nullptr &&
      handles_.oldest_of(*view.wal) == nullptr && handles_.oldest_of(*view.wal_index) == nullptr)
    end(*view.database);
}

// A log beside another of the database's names, as `cp -al` leaves, is nothing to these readers.
bool WalReaders::View::misses_log() const {
  const auto is_used = [&](const Link& link) { return names.contains({link.folder->number, link.name}); };
  return std::ranges::any_of(database->links, [&](const Link& link) {
    return has_log(*link.folder, link.name) &&
           (is_used(link) || std::ranges::none_of(database->links, is_used));
  });
}

void WalReaders::follow_store() {
  for (auto next = views_.begin(); next != views_.end();) {
    const View& known = (next++)->second;
    const InodeRef database = known.database;
    if (is_local(database->number)) continue;
    if (volume_.replica() && !known.misses_log() && !has_successor(volume_.tree(), *database)) continue;
    const View view = end(*database);
    if (!volume_.replica() && make_real(view)) continue;
    // Its readers would miss what is in the log, and their locks would keep writers out.
    view.wal_index->state.supersede();
    if (!database->linked()) continue;
    for (const Link& link : volume_.tree().renew(*database)->links)
      volume_.kernel().invalidate_name(*link.folder, link.name);
  }
}

bool WalReaders::make_real(const View& view) {
  Inode& database = *view.database;
  if (database.links.size() != 1 || !traits_of(database).plain() ||
      !SqliteLocks(lock_table_).connected(database) || !is_in_wal_mode(*database.content))
    return false;
  Inode& folder = *database.parent();
  const std::array files{
      std::pair(database.links.front().name + std::string(kWalSuffix), view.wal),
      std::pair(database.links.front().name + std::string(kWalIndexSuffix), view.wal_index)};
  if (std::ranges::any_of(files, [&](const auto& file) { return folder.folder->contains(file.first); }))
    return false;
  for (const auto& [name, file] : files) {
    file->number = volume_.tree().next_number();
    file->state.begin_ephemeral();
    volume_.tree().attach(folder, name, file);
  }
  database.locked = true;
  commits_.after(Change::of_file(Change::Kind::open_to_write, {}, view.wal));
  return true;
}

}  // namespace ixfs
