#include "cache/commit/active_names.h"

namespace ixfs {

bool published_as_it_is(const State& published, const Key& key, const Inode& file) {
  const RecordRef record = published.find(key);
  return record && record->number == file.number && !file.content->draft() &&
         record->version.same_bytes(file.content->peek());
}

bool is_settled(const State& published, const Inode& folder, const std::string& name, const Inode& file) {
  if (!file.state.immutable() || file.state.in_last_commit() || file.state.in_next_commit()) return false;
  const Traits traits = traits_of(folder, name);
  return traits.claimed && traits.write_once && !traits.commit &&
         published_as_it_is(published, {folder.number, name}, file);
}

std::vector<std::string> deleted_names(const State& published, const Inode& folder) {
  const Index& index = *folder.index();
  const auto gone = [&](const std::string& name) {
    return !folder.folder->contains(name) && index.info.profile->traits(name).claimed;
  };
  std::vector<std::string> names;
  if (index.active) {
    for (const std::string& name : *index.active) {
      if (gone(name) && published.find({folder.number, name})) names.push_back(name);
    }
    return names;
  }
  for (const RecordRef& record : published.in(folder.number)) {
    if (gone(record->key.name)) names.push_back(record->key.name);
  }
  return names;
}

void narrow_active_names(const State& published, const Inode& folder) {
  absl::btree_set<std::string> active;
  for (const auto& [name, file] : folder.folder->active_entries()) {
    if (!is_settled(published, folder, name, *file)) active.insert(active.end(), name);
  }
  for (std::string& name : deleted_names(published, folder)) active.insert(std::move(name));
  folder.index()->active = std::move(active);
}

}  // namespace ixfs
