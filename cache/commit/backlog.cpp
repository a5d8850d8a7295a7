#include "cache/commit/backlog.h"

namespace ixfs {
namespace {

// Whether a writer that is still at work has made a commit by writing the commit file and closing it, which
// no call announces. It has if it wrote that file last, or has nothing else open.
bool has_silent_commit(const Inode& folder, const Difference& difference, Backlog::Occasion occasion) {
  const InodeRef& commit_file = difference.new_commit_file;
  if (!commit_file || commit_file->writers > 0) return false;
  const bool written_last = std::ranges::all_of(difference.changed, [&](const auto& file) {
    return file.second->attributes.changed <= commit_file->attributes.changed;
  });
  if (occasion == Backlog::Occasion::asked) return written_last || difference.being_written.empty();
  const Index& index = *folder.index();
  // A copy tool that has stalled in a file may have copied the commit file first.
  if (!index.locked) return false;
  const bool left_last_commit = index.committed && !difference.keeps_commit;
  return left_last_commit || (written_last && !index.info.profile->syncs_all_it_needs());
}

}  // namespace

Backlog::Entry& Backlog::put_off(const Inode& folder) {
  Entry& entry = entries_[folder.number];
  entry.quiet_at = clock_.now() + kQuiet;
  if (entry.ready == Occasion::quiet) entry.ready.reset();
  return entry;
}

void Backlog::note_change(const Inode& folder) {
  const MutexLock lock(between_stripes_);
  put_off(folder);
}

void Backlog::note_delete(const Inode& folder) {
  const MutexLock lock(between_stripes_);
  put_off(folder).deletes_at = clock_.now() + kDeletesQuiet;
}

void Backlog::note_difference(const Inode& folder) {
  StoreLock::assert_whole();
  if (!entries_.contains(folder.number)) note_change(folder);
}

void Backlog::recheck(const Inode& folder) {
  const MutexLock lock(between_stripes_);
  if (entries_.contains(folder.number)) put_off(folder);
}

void Backlog::hurry(Occasion occasion, const std::function<bool(const Inode&)>& choose) {
  StoreLock::assert_whole();
  for (auto& [number, entry] : entries_) {
    if (choose(*tree_.folder(number))) entry.ready = std::max(entry.ready, std::optional(occasion));
  }
}

std::vector<InodeRef> Backlog::to_be_saved() const {
  std::vector<InodeRef> folders;
  const Instant now = clock_.now();
  for (const auto& [number, entry] : entries_) {
    if (!entry.ready && entry.quiet_at && *entry.quiet_at <= now)
      folders.push_back(tree_.folder(number)->shared_from_this());
  }
  return folders;
}

void Backlog::note_saved(const Inode& folder) {
  const auto found = entries_.find(folder.number);
  if (found == entries_.end()) return;
  Entry& entry = found->second;
  if (!entry.ready && entry.quiet_at && *entry.quiet_at <= clock_.now()) entry.ready = Occasion::quiet;
}

std::optional<Backlog::Occasion> Backlog::occasion_of(const Entry& entry) const {
  if (entry.ready) return entry.ready;
  if (entry.deletes_at && *entry.deletes_at <= clock_.now()) return Occasion::deletes_paused;
  return std::nullopt;
}

bool Backlog::any_due() const {
  return std::ranges::any_of(entries_,
                             [&](const auto& entry) { return occasion_of(entry.second).has_value(); });
}

Instant Backlog::next_due() const {
  Instant due = kNever;
  for (const auto& [number, entry] : entries_)
    due = std::min(
        {due, entry.ready ? kSoon : entry.quiet_at.value_or(kNever), entry.deletes_at.value_or(kNever)});
  return due;
}

std::vector<Backlog::Due> Backlog::take_due() {
  std::vector<Due> due;
  for (auto next = entries_.begin(); next != entries_.end();) {
    const auto entry = next++;
    const std::optional<Occasion> occasion = occasion_of(entry->second);
    if (!occasion) continue;
    const InodeRef folder = tree_.folder(entry->first)->shared_from_this();
    Difference difference = difference_of(*folder);
    const Scope scope = scope_of(*folder, difference, *occasion);
    entry->second = {occasion == Occasion::deletes_paused ? entry->second.quiet_at : std::nullopt};
    if (scope == Scope::all && difference.being_written.empty()) next = entries_.erase(entry);
    due.push_back({folder, *occasion, std::move(difference), scope});
  }
  return due;
}

std::vector<InodeRef> Backlog::folders() const {
  std::vector<InodeRef> folders;
  folders.reserve(entries_.size());
  for (const auto& [number, entry] : entries_) folders.push_back(tree_.folder(number)->shared_from_this());
  return folders;
}

bool Backlog::owes_files(const Inode& folder) const {
  if (!entries_.contains(folder.number)) return false;
  const Difference difference = difference_of(folder);
  return !difference.changed.empty() ||
         (difference.has_commit_file && folder.index()->info.position == Position{});
}

bool Backlog::is_finished(const Inode& folder) const {
  const auto found = entries_.find(folder.number);
  return found != entries_.end() && found->second.ready == Occasion::finished;
}

Difference Backlog::difference_of(const Inode& folder) const {
  Difference difference;
  if (folder.folder->local) return difference;
  const Index& index = *folder.index();
  const auto is_published = [&](const Key& key, const Inode& file) {
    return !index.dropped && published_as_it_is(published_, key, file);
  };

  for (const auto& [name, file] : folder.folder->active_entries()) {
    if (!file->content) continue;
    const Traits traits = traits_of(folder, name);
    // Copy tools write each file under a hidden name first.
    const bool belongs = traits.claimed || (traits.plain() && name.starts_with('.'));
    if (belongs && file->writers > 0 && !file->state.immutable()) difference.being_written = name;
    if (!traits.claimed) continue;
    const bool published = is_published({folder.number, name}, *file);
    if (!published) difference.changed.emplace(name, file);
    if (!traits.commit) continue;
    difference.has_commit_file = true;
    difference.keeps_commit = difference.keeps_commit || published;
    InodeRef& newest = difference.new_commit_file;
    if (!published && (!newest || newest->attributes.changed < file->attributes.changed)) newest = file;
  }
  difference.deleted = deleted_names(published_, folder);
  return difference;
}

Backlog::Scope Backlog::scope_of(const Inode& folder, const Difference& difference, Occasion occasion) {
  const Index& index = *folder.index();
  if (folder.folder->local) return Scope::nothing;
  if (occasion == Occasion::finished) return Scope::all;
  if (occasion != Occasion::deletes_paused) {
    if (!index.locked && difference.being_written.empty()) return Scope::all;
    if (has_silent_commit(folder, difference, occasion)) return Scope::all;
  }
  // Deletes that go with a commit file that is not published yet would leave the published one without data.
  if (index.committed && (!difference.keeps_commit || (difference.new_commit_file && !index.locked)))
    return Scope::nothing;
  const bool adds = occasion == Occasion::asked || (occasion == Occasion::quiet && index.committed);
  return adds && !index.locked ? Scope::additions : Scope::deletes;
}

}  // namespace ixfs
