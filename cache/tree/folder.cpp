#include "cache/tree/folder.h"

#include "cache/tree/tree.h"

namespace ixfs {

InodeRef Folder::find(std::string_view name) {
  if (const auto found = hashed_.find(name); found != hashed_.end()) {
    const InodeRef& inode = found->second->second;
    inode->idle_rounds.store(0, std::memory_order_relaxed);
    return inode;
  }
  const auto sleeper = asleep_.find(name);
  return sleeper != asleep_.end() ? wake(sleeper) : nullptr;
}

const Folder::Entries& Folder::entries() {
  while (!asleep_.empty()) wake(asleep_.begin());
  return awake_;
}

Folder::EntryList Folder::active_entries() {
  if (!index || !index->active) {
    const Entries& all = entries();
    return {all.begin(), all.end()};
  }
  EntryList active;
  active.reserve(index->active->size());
  // A file that wakes activates its name again, which leaves the set as it is.
  for (const std::string& name : *index->active) {
    if (InodeRef inode = find(name)) active.emplace_back(name, std::move(inode));
  }
  return active;
}

void Folder::add_awake(const std::string& name, InodeRef inode) {
  const auto entry = awake_.insert_or_assign(name, std::move(inode)).first;
  hashed_.try_emplace(entry->first, entry);
}

Folder::Entries::node_type Folder::take_awake(std::string_view name) {
  const Entries::iterator entry = hashed_.extract(name).mapped();
  // Or files that sleep would still cost memory here.
  if (hashed_.size() * 8 < hashed_.capacity()) hashed_.rehash(0);
  return awake_.extract(entry);
}

InodeRef Folder::wake(Sleepers::const_iterator sleeper) {
  InodeRef file = tree_.make(*sleeper->record);
  file->generation = sleeper->generation;
  file->changed_at = sleeper->changed ? 1 : 0;
  file->state = sleeper->state;
  tree_.attach(inode_, sleeper->record->key.name, file);
  asleep_.erase(sleeper);
  return file;
}

}  // namespace ixfs
