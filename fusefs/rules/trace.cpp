#include "fusefs/rules/trace.h"

#include <algorithm>

namespace ixfs {

void Trace::add(InodeNumber folder, Event event) {
  const MutexLock lock(between_stripes_);
  const auto [known, is_new] = by_folder_.try_emplace(folder);
  if (is_new) {
    known->second = logs_.insert(logs_.begin(), Log{folder});
  } else {
    logs_.splice(logs_.begin(), logs_, known->second);
  }
  if (logs_.size() > kFolders) {
    by_folder_.erase(logs_.back().folder);
    logs_.pop_back();
  }

  const bool notable = !event.remark.empty();
  std::deque<Event>& events = notable ? logs_.front().notable : logs_.front().routine;
  event.order = ++events_;
  events.push_back(std::move(event));
  if (events.size() > (notable ? kNotableEvents : kRoutineEvents)) events.pop_front();
}

std::vector<Trace::Event> Trace::of(InodeNumber folder) const {
  std::vector<Event> events;
  if (const auto found = by_folder_.find(folder); found != by_folder_.end()) {
    const Log& log = *found->second;
    std::ranges::merge(log.routine, log.notable, std::back_inserter(events), {}, &Event::order,
                       &Event::order);
  }
  return events;
}

}  // namespace ixfs
