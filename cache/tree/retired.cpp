#include "cache/tree/retired.h"

#include <ranges>

namespace ixfs {

void Retired::add(Name name) {
  StoreLock::assert_whole();
  Key key = name.key;
  const bool kept = name.kept;
  const Instant deadline = kept ? Instant::max() : name.until;
  end(key);
  name.inode->state.retire();
  by_folder_[key.folder][key.name] = by_deadline_.emplace(deadline, std::move(name));
  if (observer_ != nullptr) observer_->name_retired(key);
  if (kept) {
    std::list<Key>& keys = kept_[key.folder];
    keys.push_back(std::move(key));
    if (keys.size() > kKeptCommitFiles) {
      release(keys.front());
      keys.pop_front();
    }
  }
  if (size() > kMaxNames) end(Key(by_deadline_.begin()->second.key));
}

void Retired::release(const Key& key) {
  ByDeadline::iterator& name = by_folder_.at(key.folder).at(key.name);
  auto node = by_deadline_.extract(name);
  node.key() = node.mapped().until;
  node.mapped().kept = false;
  name = by_deadline_.insert(std::move(node));
}

const Retired::Name* Retired::find(const Key& key) const {
  const auto folder = by_folder_.find(key.folder);
  if (folder == by_folder_.end()) return nullptr;
  const auto found = folder->second.find(key.name);
  return found == folder->second.end() ? nullptr : &found->second->second;
}

const Retired::Name* Retired::find(const Inode& inode) const {
  const auto found =
      std::ranges::find(by_deadline_, &inode, [](const auto& name) { return name.second.inode.get(); });
  return found == by_deadline_.end() ? nullptr : &found->second;
}

std::vector<Retired::Name> Retired::in(InodeNumber folder) const {
  const auto found = by_folder_.find(folder);
  if (found == by_folder_.end()) return {};
  std::vector<Name> names;
  for (const auto& [name, entry] : found->second) names.push_back(entry->second);
  std::ranges::sort(names, {}, &Name::key);
  return names;
}

std::vector<Retired::Name> Retired::all() const {
  const auto names = std::views::values(by_deadline_);
  return {names.begin(), names.end()};
}

bool Retired::end(const Key& key) {
  if (find(key) == nullptr) return false;
  StoreLock::assert_whole();
  const auto folder = by_folder_.find(key.folder);
  const auto found = folder->second.extract(key.name);
  if (folder->second.empty()) by_folder_.erase(folder);
  const Name& name = found.mapped()->second;
  name.inode->state.supersede();
  if (const auto kept = kept_.find(key.folder); name.kept) kept->second.remove(name.key);
  ended_.push_back(name.key);
  if (observer_ != nullptr) observer_->name_expired(name.key);
  by_deadline_.erase(found.mapped());
  return true;
}

void Retired::end_all(InodeNumber folder) {
  for (const Name& name : in(folder)) end(name.key);
  kept_.erase(folder);
}

void Retired::stop_keeping(InodeNumber folder) {
  const auto kept = kept_.extract(folder);
  if (!kept) return;
  for (const Key& key : kept.mapped()) release(key);
}

void Retired::expire(Instant deadline) {
  while (!by_deadline_.empty() && by_deadline_.begin()->first <= deadline) {
    end(Key(by_deadline_.begin()->second.key));
  }
}

}  // namespace ixfs
