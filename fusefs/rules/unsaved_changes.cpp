#include "fusefs/rules/unsaved_changes.h"

#include "cache/base/log.h"

namespace ixfs {
namespace {

bool is_passed_over(const InodeRef& file) {
  return file && file->linked() && !file->state.ephemeral() &&
         (file->state.transient() || file->state.deferred());
}

}  // namespace

void UnsavedChanges::tell(pid_t process) const {
  const State own = unsaved_.contains(process) ? State::unsaved : State::saved;
  listener_(process, lost_.contains(process) ? State::lost : own);
}

void UnsavedChanges::note(pid_t process, const InodeRef& file) {
  const MutexLock lock(between_stripes_);
  const auto [entry, is_first] = unsaved_.try_emplace(process);
  entry->second.files.insert(file);
  if (is_first) tell(process);
}

void UnsavedChanges::note_saved(std::uint64_t changes, std::uint64_t durable) {
  for (auto entry = unsaved_.begin(); entry != unsaved_.end();) {
    const pid_t process = entry->first;
    Unsaved& unsaved = entry->second;
    if (!unsaved.files.empty()) unsaved.changes = changes;
    std::erase_if(unsaved.files, [](const auto& file) { return !is_passed_over(file.lock()); });
    const bool saved = unsaved.files.empty() && unsaved.changes <= durable;
    entry = saved ? unsaved_.erase(entry) : std::next(entry);
    if (saved) tell(process);
  }
}

void UnsavedChanges::note_lost(pid_t process) {
  lost_.insert(process);
  tell(process);
}

bool UnsavedChanges::take_loss(pid_t process) {
  StoreLock::assert_whole();
  if (lost_.erase(process) == 0) return false;
  tell(process);
  return true;
}

void UnsavedChanges::pass_on_from_ended(Processes& processes) {
  for (const pid_t process : std::set(lost_)) {
    if (process == kAnyone || processes.of_thread(process).pid == process) continue;
    log::warning(
        "pid {} has ended, unaware that the crash may have undone its last changes: the next fsync fails",
        process);
    note_lost(kAnyone);
    take_loss(process);
  }
}

}  // namespace ixfs
