#include "cache/store/commit_queue.h"

#include <thread>

namespace ixfs {
namespace {

using Time = std::chrono::steady_clock;

}  // namespace

Status CommitQueue::submit(Request request, const std::function<void(const Group&)>& save) {
  Waiter self{std::move(request)};
  MutexLock lock(mutex_);
  line_.push_back(&self);
  while (!self.done && line_.front() != &self) self.turn.wait(lock);
  if (self.done) return self.request.outcome;

  // Even after an exception, or all who wait would wait for ever.
  const absl::Cleanup dismiss = [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { dismiss_group(); };
  if (const Instant until = rest_until_; Time::now() < until)
    lock.unlocked([&] { std::this_thread::sleep_until(until); });
  const Group group = choose_group();
  const Instant began = Time::now();
  lock.unlocked([&] { save(group); });
  const Instant ended = Time::now();
  if (line_.size() > 1) rest_until_ = ended + std::min(ended - began, kLongestRest);
  return self.request.outcome;
}

CommitQueue::Group CommitQueue::choose_group() {
  Group group;
  std::set<const Inode*> indexes;
  for (Waiter* waiter : line_) {
    const Commit* commit = waiter->request.commit;
    waiter->chosen = commit == nullptr || indexes.insert(commit->folder.get()).second;
    if (waiter->chosen) group.push_back(&waiter->request);
  }
  return group;
}

void CommitQueue::dismiss_group() {
  line_.remove_if([](Waiter* waiter) {
    waiter->done = waiter->chosen;
    if (waiter->done) waiter->turn.notify_one();
    return waiter->done;
  });
  if (!line_.empty()) line_.front()->turn.notify_one();
}

std::size_t CommitQueue::waiting() const {
  const MutexLock lock(mutex_);
  return line_.size();
}

}  // namespace ixfs
