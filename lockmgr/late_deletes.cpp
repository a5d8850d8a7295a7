#include "lockmgr/late_deletes.h"

namespace ixfs {

LateDeletes::Suspect& LateDeletes::suspect(FolderId folder, pid_t thread) {
  const std::pair key(folder, processes_.of_thread(thread).pid);
  if (!suspects_.contains(key))
    std::erase_if(suspects_, [&](const auto& entry) { return processes_.of_thread(entry.first.second).pid == 0; });
  return suspects_[key];
}

void LateDeletes::refused(FolderId folder, pid_t thread, const std::string& name) {
  Suspect& found = suspect(folder, thread);
  if (found.names.size() == kMaxNames) found.all = true;
  if (found.names.size() < kMaxNames && found.names.insert(name).second) found.has_committed = false;
}

void LateDeletes::distrust_all(FolderId folder, pid_t thread) {
  Suspect& found = suspect(folder, thread);
  found.all = true;
  found.has_committed = false;
}

void LateDeletes::committed(FolderId folder, pid_t thread) {
  if (suspects_.empty()) return;
  const auto found = suspects_.find({folder, processes_.of_thread(thread).pid});
  if (found == suspects_.end()) return;
  found->second.all = false;
  found->second.has_committed = true;
}

void LateDeletes::forget(FolderId folder) {
  std::erase_if(suspects_, [&](const auto& entry) { return entry.first.first == folder; });
}

bool LateDeletes::distrusts(FolderId folder, pid_t thread, const std::string& name, bool needed) const {
  if (suspects_.empty()) return false;
  const auto found = suspects_.find({folder, processes_.of_thread(thread).pid});
  if (found == suspects_.end()) return false;
  const Suspect& known = found->second;
  return (known.all || known.names.contains(name)) && (needed || !known.has_committed);
}

}  // namespace ixfs
