#include "lockmgr/late_deletes.h"

#include <iomanip>
#include <sstream>
#include <utility>

#include "lockmgr/note_text.h"

namespace ixfs {

LateDeletes::Suspect& LateDeletes::suspect(const std::string& index, pid_t thread) {
  const Who key(index, processes_.of_thread(thread).pid);
  const auto has_ended = [&](const auto& entry) {
    return processes_.of_thread(entry.first.second).pid != entry.first.second;
  };
  if (!suspects_.contains(key)) std::erase_if(suspects_, has_ended);
  return suspects_[key];
}

void LateDeletes::refused(const std::string& index, pid_t thread, const std::string& name) {
  Suspect& found = suspect(index, thread);
  if (found.names.size() == kMaxNames) found.all = true;
  if (found.names.size() < kMaxNames && found.names.insert(name).second) {
    found.has_committed = false;
    save();
  }
}

void LateDeletes::distrust_all(const std::string& index, pid_t thread) {
  Suspect& found = suspect(index, thread);
  found.all = true;
  found.has_committed = false;
  save();
}

void LateDeletes::committed(const std::string& index, pid_t thread) {
  if (suspects_.empty()) return;
  const auto found = suspects_.find({index, processes_.of_thread(thread).pid});
  if (found == suspects_.end()) return;
  found->second.all = false;
  found->second.has_committed = true;
}

void LateDeletes::begin_commit(const std::string& index, pid_t pid) {
  const auto [found, is_new] = committing_.try_emplace({index, pid});
  found->second = {found->second.calls + 1, false};
  if (!is_new || !save_) return;
  lines_ += line_of(found->first);
  save_(lines_ + kEndOfNote);
}

void LateDeletes::end_commit(const std::string& index, pid_t pid) { --committing_.at({index, pid}).calls; }

bool LateDeletes::tick() {
  const std::size_t before = committing_.size();
  for (auto next = committing_.begin(); next != committing_.end();) {
    Committer& committer = next->second;
    const bool answered = committer.calls == 0 && std::exchange(committer.ended_before_last_tick, true);
    next = answered ? committing_.erase(next) : std::next(next);
  }
  if (committing_.size() != before) save();
  return !committing_.empty();
}

void LateDeletes::all_answered() {
  committing_.clear();
  save();
}

void LateDeletes::forget_commits() {
  for (auto& [who, known] : suspects_) known.has_committed = false;
}

std::string LateDeletes::line_of(const Who& who) const {
  const Process process = processes_.of_thread(who.second);
  return absl::StrCat(in_quotes(who.first), " ", process.pid, " ", in_quotes(process.command), "\n");
}

void LateDeletes::save() {
  if (!save_) return;
  lines_.clear();
  for (const auto& [who, committer] : committing_) lines_ += line_of(who);
  for (const auto& [who, known] : suspects_) lines_ += line_of(who);
  save_(lines_ + kEndOfNote);
}

void LateDeletes::remember(const std::string& saved, std::function<void(const std::string&)> save) {
  std::istringstream text(saved);
  pid_t pid = 0;
  for (std::string index, command; text >> std::quoted(index) >> pid >> std::quoted(command);) {
    if (pid > 0 && processes_.of_thread(pid).command == command) distrust_all(index, pid);
  }
  save_ = std::move(save);
  this->save();
}

bool LateDeletes::distrusts(const std::string& index, pid_t thread, const std::string& name,
                            bool needed) const {
  if (suspects_.empty()) return false;
  const auto found = suspects_.find({index, processes_.of_thread(thread).pid});
  if (found == suspects_.end()) return false;
  const Suspect& known = found->second;
  return (known.all || known.names.contains(name)) && (needed || !known.has_committed);
}

}  // namespace ixfs
