#include "cache/commit/large_files.h"

namespace ixfs {
namespace {

// A program that locks a file may be keeping it in step with others, as SQLite does with `db` and `db-wal`.
bool is_coordinated(const Inode& file) {
  const std::string_view name = file.links.front().name;
  const InodeRef namesake = file.parent()->child(name.substr(0, name.rfind('-')));
  return file.locked || file.state.database() || (namesake && namesake->locked);
}

bool may_lag(const Inode& file) {
  return file.links.size() == 1 && !file.content->draft() && !file.content->exposed() &&
         !is_coordinated(file);
}

bool has_large_change(const Inode& file) {
  return file.content->size() >= kLargeChangeBytes &&
         file.content->peek().unsealed_bytes() >= kLargeChangeBytes;
}

bool is_behind(const Inode& file, const LargeFiles::Lag& lag) {
  return may_lag(file) && (!lag.staging.empty() || has_large_change(file));
}

}  // namespace

void LargeFiles::note_written(const InodeRef& file) {
  StoreLock::assert_whole();
  if (!lags_.contains(file->number) && has_large_change(*file) && may_lag(*file) && traits_of(*file).plain())
    lags_[file->number] = std::make_shared<Lag>(Lag{file});
}

const LargeFiles::Lag* LargeFiles::lag_of(const Inode& file, const Scopes& insisted) const {
  const auto found = lags_.find(file.number);
  if (found == lags_.end() || !is_behind(file, *found->second)) return nullptr;
  for (const Inode* at = &file; at != nullptr; at = at->parent()) {
    if (insisted.contains(at->number)) return nullptr;
  }
  return found->second.get();
}

void LargeFiles::note_recorded(const Inode& file, const Version& version) {
  const auto found = lags_.find(file.number);
  if (found != lags_.end() && found->second->staged == version) found->second->staged.reset();
}

std::vector<LargeFiles::LagRef> LargeFiles::behind_in(const Inode& folder) {
  std::vector<LagRef> lags = behind(folder);
  std::erase_if(lags, [&](const LagRef& lag) { return lag->file.lock()->parent() != &folder; });
  return lags;
}

std::vector<LargeFiles::LagRef> LargeFiles::behind(const Inode& scope) {
  StoreLock::assert_whole();
  std::vector<LagRef> lags;
  std::erase_if(lags_, [&](const auto& entry) {
    const InodeRef file = entry.second->file.lock();
    if (!file || !file->linked()) return true;
    if (file->within(scope) && is_behind(*file, *entry.second)) lags.push_back(entry.second);
    return false;
  });
  return lags;
}

bool LargeFiles::any_closed() const {
  return std::ranges::any_of(lags_, [](const auto& entry) {
    const InodeRef file = entry.second->file.lock();
    return file && file->writers == 0 && is_behind(*file, *entry.second);
  });
}

}  // namespace ixfs
