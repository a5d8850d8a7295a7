#include "lockmgr/writers.h"

#include <algorithm>

namespace ixfs {

using Kind = Writers::Standing::Kind;

WriterRef Writers::holder(FolderId folder) const {
  const auto found = holders_.find(folder);
  return found == holders_.end() ? nullptr : found->second;
}

void Writers::follow(FolderId folder, const LockTable& table) {
  const WriterRef before = holder(folder);
  const Lock* oldest = nullptr;
  if (const LockTable::Entry* entry = table.find(LockKey::of(folder))) {
    for (const Lock& lock : entry->held) {
      if (lock.mode != Lock::Mode::exclusive) continue;
      if (before && before->handle == lock.handle) return;
      if (oldest == nullptr || lock.since < oldest->since) oldest = &lock;
    }
  }
  if (oldest == nullptr) {
    holders_.erase(folder);
  } else {
    holders_[folder] =
        std::make_shared<Writer>(Writer{folder, oldest->process, oldest->handle, oldest->since});
    holders_[folder]->opener = oldest->opener;
    last_committers_.erase(folder);
  }
}

WriterRef Writers::oust(FolderId folder, std::string cause) {
  const auto held = holders_.extract(folder);
  if (!held) return nullptr;
  held.mapped()->raise(Writer::Fence::all, std::move(cause));
  last_committers_.erase(folder);
  return ousted_.emplace(folder, held.mapped())->second;
}

WriterRef Writers::closed(FolderId folder, HandleId handle) {
  const auto [first, last] = ousted_.equal_range(folder);
  const auto found =
      std::find_if(first, last, [&](const auto& entry) { return entry.second->handle == handle; });
  return found == last ? nullptr : ousted_.extract(found).mapped();
}

void Writers::committed(FolderId folder, pid_t thread) {
  if (const WriterRef held = holder(folder)) {
    held->index_dropped = held->child_wrote = false;
  } else {
    last_committers_[folder] = processes_.of_thread(thread).pid;
  }
}

bool Writers::was_ousted_at(const std::string& path, pid_t thread) const {
  return std::ranges::any_of(ousted_, [&](const auto& entry) {
    return entry.second->path == path && processes_.in_family(thread, entry.second->process.pid);
  });
}

std::vector<WriterRef> Writers::all() const {
  std::vector<WriterRef> writers;
  writers.reserve(holders_.size() + ousted_.size());
  for (const auto& [folder, writer] : holders_) writers.push_back(writer);
  for (const auto& [folder, writer] : ousted_) writers.push_back(writer);
  return writers;
}

Writers::Standing Writers::standing(FolderId folder, pid_t thread) const {
  const WriterRef held = holder(folder);
  const pid_t pid = processes_.of_thread(thread).pid;
  const auto [first, last] = ousted_.equal_range(folder);
  // A process that took the lock anew is the holder, and an ousted one stays ousted though it be the holder's
  // child.
  if (held && held->process.pid == pid) return {Kind::holder, held};
  for (auto ousted = first; ousted != last; ++ousted) {
    if (pid != 0 && (ousted->second->process.pid == pid || ousted->second->opener == pid))
      return {Kind::ousted, ousted->second};
  }
  if (held && processes_.in_family(thread, held->process.pid)) return {Kind::holder, held};
  for (auto ousted = first; ousted != last; ++ousted) {
    for (const pid_t ancestor : {ousted->second->process.pid, ousted->second->opener}) {
      if (ancestor != 0 && processes_.in_family(thread, ancestor)) return {Kind::ousted, ousted->second};
    }
  }
  if (held) {
    // The lock is also with whoever opened the file, as when a shell has flock(1) take it. If both processes
    // have ended, it is with one that we cannot tell from any other.
    const auto ended = [&](pid_t process) { return processes_.of_thread(process).pid == 0; };
    const bool passed_on = (held->opener != 0 && processes_.in_family(thread, held->opener)) ||
                           (held->process.pid != 0 && ended(held->process.pid) && ended(held->opener));
    return {passed_on ? Kind::holder : Kind::rival, held};
  }
  const auto committer = last_committers_.find(folder);
  const bool committed =
      committer != last_committers_.end() && processes_.in_family(thread, committer->second);
  return {committed ? Kind::last_committer : Kind::bystander, nullptr};
}

}  // namespace ixfs
