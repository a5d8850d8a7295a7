#include "cache/commit/indexes.h"

#include "cache/base/log.h"
#include "cache/base/text.h"

namespace ixfs {
namespace {

// What every name that matches the pattern begins with.
std::string literal_start(const std::string& pattern) {
  return pattern.substr(0, pattern.find_first_of("*?[+@!\\"));
}

bool lists_commit_file(const State& layer, const Profile& profile, InodeNumber folder) {
  return std::ranges::any_of(profile.commit, [&](const std::string& pattern) {
    return std::ranges::any_of(layer.in(folder, literal_start(pattern)), [&](const RecordRef& record) {
      return S_ISREG(record->attributes.mode) && matches(pattern, record->key.name);
    });
  });
}

// When the newest of the profile's commit files was written; nothing if the folder has none.
std::optional<WallTime> commit_file_time(const Profile& profile, const Inode& folder) {
  std::optional<WallTime> newest;
  for (const std::string& pattern : profile.commit) {
    const std::string prefix = literal_start(pattern);
    const Folder::Entries& entries = folder.folder->entries();
    for (auto it = entries.lower_bound(prefix); it != entries.end() && it->first.starts_with(prefix); ++it) {
      if (it->second->content && profile.traits(it->first).commit)
        newest = std::max(newest, std::optional(it->second->attributes.modified));
    }
  }
  return newest;
}

// The folder that `name` shows to be a log of that profile's, or null.
Inode* shown_as_log(const Profile& profile, Inode& folder, const std::string& name) {
  const Profile::Patterns& signs = profile.log_commit.empty() ? profile.log : profile.log_commit;
  std::string path = name;
  Inode* at = &folder;
  for (int depth = 0; !matches_any(signs, path); ++depth) {
    if (depth == Profile::kMaxDepth || at->links.empty()) return nullptr;
    path.insert(0, at->links.front().name + '/');
    at = at->parent();
  }
  return at;
}

bool shows_index(const Profile& profile, const Inode& folder, const std::string& name,
                 std::string_view ignoring) {
  const Traits traits = profile.traits(name);

  if (traits.plain()) return false;
  if (!traits.commit) return traits.claimed && commit_file_time(profile, folder);
  return std::ranges::any_of(folder.folder->entries(), [&](const auto& entry) {
    return entry.first != name && entry.first != ignoring && profile.traits(entry.first).claimed;
  });
}

}  // namespace

std::vector<RecordRef> Indexes::commit_of(const Inode& folder) const {
  std::vector<RecordRef> records;
  for (const RecordRef& record : catalog_.shown_in(folder.number)) {
    if (S_ISREG(record->attributes.mode) && folder.index()->info.profile->traits(record->key.name).claimed) {
      records.push_back(record);
    }
  }
  return records;
}

bool Indexes::has_commit_file(const Inode& folder) {
  return commit_file_time(*folder.index()->info.profile, folder).has_value();
}

bool Indexes::may_be_committed(const Inode& folder, const std::string& name) const {
  const Index& index = *folder.index();
  const RecordRef record = catalog_.published().find({folder.number, name});
  if (!record || !index.committed) return false;
  // An engine writes its commit file last, so what is newer was only left behind. A copy has no such order.
  if (index.info.copied || !index.lost.empty() || !index.info.profile->traits(name).write_once) return true;
  return record->attributes.modified <=
         commit_file_time(*index.info.profile, folder).value_or(WallTime::max());
}

bool Indexes::is_unused_draft(const Inode& folder, const std::string& name) const {
  const InodeRef file = folder.index() != nullptr ? folder.child(name) : nullptr;
  return file && file->state.transient() && !file->state.synced() && !file->state.in_next_commit() &&
         folder.index()->info.profile->syncs_to_commit && !catalog_.published().find({folder.number, name});
}

ProfileRef Indexes::locked_by(const Inode& folder, const std::string& name) const {
  if (const Index* index = folder.index(); index != nullptr) {
    const ProfileRef current = index->info.profile;
    if (current->traits(name).writer_lock) {
      // The profile of this name that the daemon was given may be newer than the one in the store.
      const auto given = std::ranges::find(profiles_, current->name, &Profile::name);
      return given != profiles_.end() && (*given)->traits(name).writer_lock ? *given : current;
    }
    if (index->committed) return {};
  }
  for (const ProfileRef& profile : profiles_) {
    if (ProfileRef instance = instance_for(*profile, name); instance && instance->traits(name).writer_lock)
      return instance;
    if (matches_any(profile->writer_lock, name)) return profile;
  }
  return {};
}

void Indexes::recognise(Inode& folder, const std::string& name, std::string_view ignoring) {
  const Index* index = folder.index();
  if (folder.folder->local) return;
  if (index != nullptr && (index->committed || !index->info.profile->traits(name).plain())) return;
  for (const ProfileRef& profile : profiles_) {
    if (profile->commit.empty()) {
      // A log gives way to any other profile.
      Inode* log = shown_as_log(*profile, folder, name);
      if (log != nullptr && (log->index() == nullptr || log->index()->info.profile->name == profile->name))
        return adopt(*log, profile);
    } else if (index == nullptr || profile->name != index->info.profile->name) {
      const ProfileRef instance = instance_for(*profile, name);
      const ProfileRef& candidate = instance ? instance : profile;
      if (shows_index(*candidate, folder, name, ignoring)) return adopt(folder, candidate);
    }
  }
}

void Indexes::adopt(Inode& folder, const ProfileRef& profile) {
  const Index* before = folder.index();
  if (before != nullptr && before->info.profile == profile) return;
  IndexInfo info{profile, Incarnation{clock_.random()}, {}};
  const bool same_engine = before != nullptr && before->info.profile->name == profile->name;
  if (same_engine)
    info = {info.profile, before->info.incarnation, before->info.position, before->info.copied};
  restore(folder, Shared(std::move(info)));
  log::debug("{} is a {} index", printable(path_of(folder)), profile->name);

  tree_.touch(folder);
  for (const auto& [name, inode] : folder.folder->entries()) {
    if (inode->state.end_transient() || !traits_of(folder, name).claimed) tree_.touch(*inode);
  }
  touch_unpublished(folder);
  if (!profile->commit.empty()) backlog_.note_change(folder);
}

// What its names mean has changed, and with that, what the next checkpoint should do with them.
void Indexes::touch_unpublished(const Inode& folder) {
  for (const RecordRef& record : catalog_.local().in(folder.number)) tree_.touch(record->key);
}

void Indexes::restore(Inode& folder, const Shared<IndexInfo>& info) {
  StoreLock::assert_whole();
  if (!info) {
    if (folder.index() != nullptr) forget(folder);
    return;
  }
  if (folder.index() == nullptr) folder.folder->index = std::make_unique<Index>();
  Index& index = *folder.index();
  const bool replaced = index.info.incarnation != info->incarnation;
  index.info = *info;
  index.active.reset();
  // Thousands of indexes share one copy of their profile.
  if (const auto same = std::ranges::find(profiles_, info->profile); same != profiles_.end())
    index.info.profile = *same;
  const auto has_commit = [&](const State& layer) {
    return lists_commit_file(layer, *info->profile, folder.number);
  };
  index.committed = !index.dropped && (has_commit(catalog_.published()) ||
                                       (catalog_.has_previews() && has_commit(catalog_.local())));
  if (replaced) retired_.end_all(folder.number);
  all_.insert(folder.number);
}

void Indexes::forget(Inode& folder) {
  StoreLock::assert_whole();
  retired_.end_all(folder.number);
  all_.erase(folder.number);
  backlog_.forget(folder);
  folder.folder->index.reset();
}

Indexes::Removal Indexes::removed(Inode& folder, const std::string& name, const InodeRef& inode,
                                  Traits traits, Remover by) {
  const Key key{folder.number, name};
  const RecordRef published = catalog_.published().find(key);
  // A writer may flush for hours without a commit, and must not leave behind every name that it has used. No
  // checkpoint can be publishing this one: the removal of a regular file waits while its index is busy.
  if (inode->content && !published && !folder.folder->contains(name)) folder.folder->deactivate(name);
  if (!traits.claimed) {
    if (traits.retires) retire({.key = key, .inode = inode, .deleter = by.deleter});
    if (traits.local && inode->state.in_next_commit())
      abandon_commit(folder);  // A commit file that was never renamed.
    return Removal::harmless;
  }
  Index& index = *folder.index();
  if (index.committed && traits.commit && !has_commit_file(folder)) {
    drop(folder);
    return Removal::dropped;
  }
  if (!published) return Removal::harmless;
  tree_.touch(key);
  if (by.is_writer && traits.retires && index.committed && published->number == inode->number)
    retire({.key = key, .inode = inode, .kept = traits.commit && index.locked, .deleter = by.deleter});
  // A clean-up in the writer's own process is told from the writer by what it deletes.
  if (by.is_writer ? !inode->state.in_last_commit() || !index.committed : !may_be_committed(folder, name))
    return Removal::harmless;
  if (index.lost.empty()) index.lost_since = clock_.wall();
  index.lost.insert(name);
  return Removal::lost;
}

void Indexes::abandon_commit(Inode& folder) {
  StoreLock::assert_whole();
  // A file in the next commit is awake, so there is no need to wake all of a folder.
  if (folder.index() != nullptr && folder.index()->active) {
    for (const auto& [name, file] : folder.folder->active_entries()) file->state.leave_next_commit();
  } else {
    for (const auto& [name, file] : folder.folder->awake()) file->state.leave_next_commit();
  }
}

void Indexes::retire(Retired::Name name) {
  if (grace_ == Duration::zero() && !name.kept) return;
  // The kernel does not say by which name a file is opened, so a retired name shares its inode with no other.
  if (name.inode->linked() || name.inode->state.retired())
    name.inode = tree_.twin(*name.inode, name.inode->number);
  name.until = clock_.now() + grace_;
  retired_.add(std::move(name));
}

void Indexes::forget_if_empty(Inode& folder) {
  const Index* index = folder.index();
  if (index == nullptr || index->committed || index->busy || index->locked ||
      index->info.profile->commit.empty())
    return;
  const auto plain = [&](const auto& entry) { return traits_of(folder, entry.first).plain(); };
  if (!std::ranges::all_of(folder.folder->entries(), plain)) return;
  forget(folder);
  tree_.touch(folder);
  touch_unpublished(folder);
}

void Indexes::drop(Inode& folder) {
  Index& index = *folder.index();
  for (const RecordRef& record : commit_of(folder)) tree_.touch(record->key);
  index = {.info = {index.info.profile, Incarnation{clock_.random()}, {}},
           .locked = index.locked,
           .dropped = true};
  retired_.end_all(folder.number);
  tree_.touch(folder);
}

}  // namespace ixfs
