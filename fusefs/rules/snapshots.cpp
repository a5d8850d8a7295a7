#include "fusefs/rules/snapshots.h"

namespace ixfs {

void Snapshots::take(pid_t thread, const Inode& folder, const Inode& commit_file, Position position,
                     Instant now) {
  const Profile::Patterns& reused = folder.index()->info.profile->in_place;
  if (reused.empty() || thread == 0) return;
  Snapshot snapshot{folder.number, &commit_file, position, now};
  for (const auto& entry : folder.folder->entries()) {
    if (entry.second.get() != &commit_file && matches_any(reused, entry.first)) snapshot.files.insert(entry);
  }
  by_thread_.insert_or_assign(thread, std::move(snapshot));
}

void Snapshots::renew(pid_t thread, Instant from) {
  if (const auto found = by_thread_.find(thread); found != by_thread_.end()) found->second.taken = from;
}

void Snapshots::opened(pid_t thread, const Inode& file, Instant now) {
  const auto found = by_thread_.find(thread);
  if (found == by_thread_.end()) return;
  Snapshot& snapshot = found->second;
  if (snapshot.commit_file == &file) snapshot.commit_file = nullptr;
  if (std::erase_if(snapshot.files, [&](const auto& entry) { return entry.second.get() == &file; }) > 0)
    snapshot.taken = now;
}

InodeRef Snapshots::find(pid_t thread, const Inode& folder, const std::string& name) const {
  const auto found = by_thread_.find(thread);
  if (found == by_thread_.end()) return nullptr;
  const Snapshot& snapshot = found->second;
  const bool in_use = snapshot.folder == folder.number && snapshot.commit_file == nullptr;
  return in_use && snapshot.files.contains(name) ? snapshot.files.at(name) : nullptr;
}

void Snapshots::expire(Instant now) {
  std::erase_if(by_thread_, [&](const auto& entry) { return now - entry.second.taken >= kLife; });
}

bool Snapshots::retire_before(Position position, Instant now) {
  const auto in_the_way = [&](const auto& entry) {
    const Snapshot& snapshot = entry.second;
    const auto replaced = [](const auto& file) { return !file.second->linked(); };
    return snapshot.position < position && std::ranges::any_of(snapshot.files, replaced);
  };
  std::erase_if(by_thread_, [&](const auto& entry) {
    return in_the_way(entry) && now - entry.second.taken >= kShortestLife;
  });
  return std::ranges::none_of(by_thread_, in_the_way);
}

}  // namespace ixfs
