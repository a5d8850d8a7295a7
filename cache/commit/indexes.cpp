#include "cache/commit/indexes.h"

#include "cache/log.h"
#include "cache/text.h"

namespace ixfs {
namespace {

// The files of a log come in pairs that sort together, so a huge folder need not be searched.
constexpr int kLogNeighbours = 8;

bool holds_commit_file(const Profile& profile, const Inode& folder) {
  for (const std::string& pattern : profile.commit) {
    const std::string prefix = pattern.substr(0, pattern.find_first_of("*?[+@!\\"));
    const Folder::Entries& entries = folder.folder->entries();
    for (auto it = entries.lower_bound(prefix); it != entries.end() && it->first.starts_with(prefix); ++it) {
      if (it->second->content && profile.traits(it->first).commit) return true;
    }
  }
  return false;
}

bool has_log_partner(const Profile& profile, const Inode& folder, const std::string& name) {
  const auto pattern_of = [&](const std::string& file) {
    return std::ranges::find_if(profile.log,
                                [&](const std::string& pattern) { return matches(pattern, file); });
  };
  const Folder::Entries& entries = folder.folder->entries();
  const auto own = pattern_of(name);
  auto it = std::ranges::prev(entries.lower_bound(name), kLogNeighbours, entries.begin());
  for (int seen = 0; it != entries.end() && seen <= 2 * kLogNeighbours; ++it, ++seen) {
    const auto other = pattern_of(it->first);
    if (other != profile.log.end() && (other != own || profile.log.size() == 1)) return true;
  }
  return false;
}

}  // namespace

std::vector<RecordRef> Indexes::commit_of(const Inode& folder) const {
  std::vector<RecordRef> records;
  for (const RecordRef& record : published_.in(folder.number)) {
    if (S_ISREG(record->attributes.mode) && folder.index()->info.profile->traits(record->key.name).claimed) {
      records.push_back(record);
    }
  }
  return records;
}

bool Indexes::has_commit_file(const Inode& folder) {
  return holds_commit_file(*folder.index()->info.profile, folder);
}

ProfileRef Indexes::locked_by(const Inode& folder, const std::string& name) const {
  if (const Index* index = folder.index(); index != nullptr) {
    const ProfileRef current = index->info.profile;
    if (current->traits(name).writer_lock) {
      // The profile of this name that the daemon was given may be newer than the one in the store.
      const auto given = std::ranges::find(profiles_, current->name, &Profile::name);
      return given != profiles_.end() && (*given)->traits(name).writer_lock ? *given : current;
    }
    if (index->committed) return nullptr;
  }
  const auto names_it = [&](const ProfileRef& profile) { return matches_any(profile->writer_lock, name); };
  const auto found = std::ranges::find_if(profiles_, names_it);
  return found == profiles_.end() ? nullptr : *found;
}

bool Indexes::shows_index(const Profile& profile, const Inode& folder, const std::string& name,
                          std::string_view ignoring) {
  const Traits traits = profile.traits(name);
  if (profile.commit.empty()) return traits.retires && has_log_partner(profile, folder, name);
  if (traits.plain()) return false;
  if (!traits.commit) return traits.claimed && holds_commit_file(profile, folder);
  return std::ranges::any_of(folder.folder->entries(), [&](const auto& entry) {
    return entry.first != name && entry.first != ignoring && profile.traits(entry.first).claimed;
  });
}

void Indexes::recognise(Inode& folder, const std::string& name, std::string_view ignoring) {
  const Index* index = folder.index();
  if (folder.folder->local) return;
  if (index != nullptr && (index->committed || !index->info.profile->traits(name).plain())) return;
  for (const ProfileRef& profile : profiles_) {
    if (index != nullptr && (profile->commit.empty() || profile->name == index->info.profile->name)) continue;
    if (shows_index(*profile, folder, name, ignoring)) return adopt(folder, profile);
  }
}

void Indexes::adopt(Inode& folder, const ProfileRef& profile) {
  const Index* before = folder.index();
  if (before != nullptr && *before->info.profile == *profile) return;
  IndexInfo info{Shared(profile), Incarnation{clock_.random()}, {}};
  const bool same_engine = before != nullptr && before->info.profile->name == profile->name;
  if (same_engine)
    info = {info.profile, before->info.incarnation, before->info.position, before->info.copied};
  restore(folder, Shared(std::move(info)));
  log::debug("{} is a {} index", printable(path_of(folder)), profile->name);

  tree_.touch(folder);
  for (const auto& [name, inode] : folder.folder->entries()) {
    if (std::exchange(inode->transient, false) || !traits_of(folder, name).claimed) tree_.touch(*inode);
  }
  if (!same_engine && has_commit_file(folder)) note_copy(folder);
}

void Indexes::restore(Inode& folder, const Shared<IndexInfo>& info) {
  if (!info) return forget(folder);
  if (folder.index() == nullptr) folder.folder->index = std::make_unique<Index>();
  Index& index = *folder.index();
  const bool replaced = index.info.incarnation != info->incarnation;
  index.info = *info;
  // Thousands of indexes share one copy of their profile.
  const auto same =
      std::ranges::find_if(profiles_, [&](const ProfileRef& p) { return *p == *info->profile; });
  if (same != profiles_.end()) index.info.profile = Shared(*same);
  index.committed = std::ranges::any_of(published_.in(folder.number), [&](const RecordRef& record) {
    return S_ISREG(record->attributes.mode) && matches_any(info->profile->commit, record->key.name);
  });
  if (replaced) retired_.end_all(folder.number);
  all_.insert(folder.number);
}

void Indexes::forget(Inode& folder) {
  retired_.end_all(folder.number);
  all_.erase(folder.number);
  waiting_.erase(folder.number);
  folder.folder->index.reset();
}

Indexes::Removal Indexes::removed(Inode& folder, const std::string& name, const InodeRef& inode,
                                  Traits traits, Remover by) {
  const Key key{folder.number, name};
  if (!traits.claimed) {
    if (traits.retires) retire(key, inode);
    if (traits.local && inode->wanted) abandon_commit(folder);  // A commit file that was never renamed.
    return Removal::harmless;
  }
  Index& index = *folder.index();
  if (index.copy_due) note_copy(folder);
  if (!index.committed) return Removal::harmless;
  if (traits.commit && !has_commit_file(folder)) {
    drop(folder);
    return Removal::dropped;
  }
  const RecordRef published = published_.find(key);
  if (!published) return Removal::harmless;
  tree_.touch(key);
  // A copy may hold files that were never committed, whose names the engine will use again.
  if (by.is_writer && traits.retires && published->number == inode->number && !index.info.copied) {
    retire(key, inode, traits.commit && by.holds_lock);
  }
  // A clean-up in the writer's own process is told from the writer by what it deletes.
  if (by.is_writer && !inode->needed) {
    note_deletes(folder);
    return Removal::harmless;
  }
  if (index.lost.empty()) index.lost_since = clock_.wall();
  index.lost.insert(name);
  return Removal::lost;
}

void Indexes::abandon_commit(Inode& folder) {
  for (const auto& [name, file] : folder.folder->awake()) file->wanted = false;
}

void Indexes::retire(Key key, InodeRef inode, bool kept) {
  if (grace_ == Duration::zero() && !kept) return;
  // The kernel does not say by which name a file is opened, so a retired name shares its inode with no other.
  if (inode->linked() || inode->retired) inode = tree_.twin(*inode, inode->number);
  retired_.add(std::move(key), std::move(inode), clock_.now() + grace_, kept);
}

void Indexes::forget_if_empty(Inode& folder) {
  const Index* index = folder.index();
  if (index == nullptr || index->committed || index->busy || index->info.profile->commit.empty()) return;
  const auto plain = [&](const auto& entry) { return traits_of(folder, entry.first).plain(); };
  if (!std::ranges::all_of(folder.folder->entries(), plain)) return;
  forget(folder);
  tree_.touch(folder);
}

void Indexes::drop(Inode& folder) {
  Index& index = *folder.index();
  for (const RecordRef& record : commit_of(folder)) tree_.touch(record->key);
  index = {.info = {index.info.profile, Incarnation{clock_.random()}, {}}};
  retired_.end_all(folder.number);
  tree_.touch(folder);
}

void Indexes::note_copy(Inode& folder) {
  folder.index()->copy_due = clock_.now() + kCopyQuiet;
  folder.index()->copy_saved = false;
  waiting_.insert(folder.number);
}

void Indexes::note_deletes(Inode& folder) {
  folder.index()->deletes_due = clock_.now() + kDeletesQuiet;
  waiting_.insert(folder.number);
}

void Indexes::hurry_copies(const std::function<bool(const Inode&)>& choose) {
  for (const InodeNumber number : waiting_) {
    const Inode& folder = *tree_.folder(number);
    if (folder.index()->copy_due && choose(folder)) folder.index()->copy_due = kAtOnce;
  }
}

void Indexes::hurry_deletes() {
  for (const InodeNumber number : waiting_) {
    std::optional<Instant>& due = tree_.folder(number)->index()->deletes_due;
    if (due) due = kAtOnce;
  }
}

std::vector<InodeRef> Indexes::due() {
  std::vector<InodeRef> folders;
  const Instant now = clock_.now();
  std::erase_if(waiting_, [&](InodeNumber number) {
    Inode& folder = *tree_.folder(number);
    const Index& index = *folder.index();
    if (std::min(index.copy_due.value_or(Instant::max()), index.deletes_due.value_or(Instant::max())) <=
        now) {
      folders.push_back(folder.shared_from_this());
    }
    return !index.copy_due && !index.deletes_due;
  });
  return folders;
}

}  // namespace ixfs
