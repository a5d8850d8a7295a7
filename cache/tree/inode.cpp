#include "cache/tree/inode.h"

#include <array>
#include <ranges>

namespace ixfs {
namespace {

InodeRef journal_beside(const Link& database) {
  InodeRef journal = database.folder->child(database.name + std::string(kJournalSuffix));
  return journal && journal->content ? journal : nullptr;
}

}  // namespace

InodeRef stem_of(const Inode& folder, std::string_view name, std::string_view suffix) {
  if (!name.ends_with(suffix)) return nullptr;
  InodeRef file = folder.child(name.substr(0, name.size() - suffix.size()));
  return file && file->content ? file : nullptr;
}

InodeRef journalled_by(const Inode& folder, std::string_view name) {
  return stem_of(folder, name, kJournalSuffix);
}

InodeRef database_with_journal(const Inode& folder, std::string_view name) {
  InodeRef file = journalled_by(folder, name);
  return file && file->state.database() ? file : nullptr;
}

InodeRef journal_of(const Inode& database) {
  return database.links.empty() ? nullptr : journal_beside(database.links.front());
}

bool has_open_journal(const Inode& database) {
  return std::ranges::any_of(database.links, [](const Link& link) {
    const InodeRef journal = journal_beside(link);
    return journal && journal->writers > 0;
  });
}

bool is_being_journalled(const Inode& database) {
  const auto has_live_journal = [](const Link& link) {
    const InodeRef journal = journal_beside(link);
    return journal && journal_is_live(*journal->content);
  };
  return database.state.in_transaction(Transaction::journalled) &&
         (has_open_journal(database) || std::ranges::all_of(database.links, has_live_journal));
}

InodeRef transient_journal_of(const Inode& database) {
  InodeRef journal = database.state.database() ? journal_of(database) : nullptr;
  return journal && journal->state.transient() ? journal : nullptr;
}

bool journal_is_live(Content& journal) {
  std::array<char, 1> first{};
  return !journal.read(0, first) || first[0] != 0;
}

std::pair<Inode*, std::string> index_above(const Inode& folder, const std::string& name) {
  Inode* index = folder.parent();
  for (int depth = 1; index != nullptr && index->index() == nullptr; ++depth)
    index = depth < Profile::kMaxDepth ? index->parent() : nullptr;
  if (index == nullptr) return {};
  std::string path = name;
  for (const Inode* at = &folder; at != index; at = at->parent())
    path.insert(0, at->links.front().name + '/');
  return {index, path};
}

Traits traits_of(const Inode& folder, const std::string& name, const Inode* inode) {
  if (database_with_journal(folder, name)) return {.local = true};
  Traits traits;
  if (folder.index() != nullptr) {
    traits = folder.index()->traits_memo.recall(folder.index()->info.profile, name);
  } else if (const auto [index, path] = index_above(folder, name); index != nullptr) {
    traits = index->index()->info.profile->traits(path);
  }
  if (folder.folder->local) return {.local = true, .writer_lock = traits.writer_lock};
  if (inode != nullptr && inode->state.ephemeral())
    return {.local = true, .writer_lock = traits.writer_lock, .reader_lock = traits.reader_lock};
  // A commit is made of regular files, whatever else bears their names.
  if (inode != nullptr && !inode->content) return {.local = traits.local};
  return traits;
}

Traits traits_of(const Inode& folder, const std::string& name) {
  return traits_of(folder, name, folder.child(name).get());
}

Traits traits_of(const Inode& inode) {
  for (const Link& link : inode.links) {
    const Traits traits = traits_of(*link.folder, link.name, &inode);
    if (!traits.plain()) return traits;
  }
  return {};
}

std::string path_of(const Inode& inode) {
  if (inode.is_root()) return ".";
  return inode.links.empty() ? "" : path_of(*inode.parent(), inode.links.front().name);
}

std::string path_of(const Inode& folder, std::string_view name) {
  std::vector<std::string_view> above;
  for (const Inode* at = &folder; !at->links.empty(); at = at->parent())
    above.push_back(at->links.front().name);
  std::string path;
  for (const std::string_view part : std::views::reverse(above)) path.append(part).push_back('/');
  return path.append(name);
}

}  // namespace ixfs
