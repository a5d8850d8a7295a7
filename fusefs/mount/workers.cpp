#include "fusefs/mount/workers.h"

#include <algorithm>
#include <utility>

namespace ixfs {
namespace {

// The watchdog looks this often while requests come, so one that hangs holds the rest up for twice as long.
constexpr Duration kBetweenLooks = std::chrono::milliseconds(5);

}  // namespace

// The callers need cores too, and beyond a few workers the turn itself is the limit.
Workers::Workers() : most_answering_(std::clamp(std::thread::hardware_concurrency() / 2, 2U, 8U)) {}

std::string Workers::greet(fuse_session* session, std::string earlier) {
  reader_.attach(session);
  if (RequestBuffer buffer; earlier.empty() && reader_.read(buffer))
    earlier.assign(static_cast<const char*>(buffer.mem), buffer.size);
  if (earlier.empty()) return {};
  fuse_buf greeting{};
  greeting.mem = earlier.data();
  greeting.size = earlier.size();
  fuse_session_process_buf(session, &greeting);
  return fuse_session_exited(session) == 0 ? earlier : "";
}

void Workers::start(std::function<void(RequestBuffer&)> process) {
  process_ = std::move(process);
  const MutexLock lock(mutex_);
  threads_.emplace_back([this] { watch(); });
  wake_one();
}

void Workers::begin_stopping() {
  const MutexLock lock(mutex_);
  reader_.stop();
  vacancy_.notify_all();
  watchdog_.notify_all();
}

void Workers::stop() {
  begin_stopping();
  threads_.clear();
}

void Workers::wake_one() try {
  if (idle_ > 0) return vacancy_.notify_one();
  if (reader_.stopping() || threads_.size() > kMaxThreads) return;
  threads_.emplace_back([this] { work(); });
  ++idle_;
} catch (const std::system_error&) {
  // The next request waits for a thread that there is, or for the watchdog to try again.
  return;
}

void Workers::work() {
  RequestBuffer buffer;
  for (bool is_new = true; take_turn(is_new); is_new = false) {
    if (!reader_.read(buffer)) return begin_stopping();
    requests_.fetch_add(1, std::memory_order_relaxed);
    if (!buffer.is_release()) give_up_turn();
    process_(buffer);
  }
}

bool Workers::take_turn(bool is_new) {
  const std::thread::id me = std::this_thread::get_id();
  MutexLock lock(mutex_);
  std::erase(answering_, me);
  if (!is_new) ++idle_;
  while (!reader_.stopping() && !turn_is_free() && turn_ != me) vacancy_.wait(lock);
  --idle_;
  turn_ = me;
  return !reader_.stopping();
}

void Workers::give_up_turn() {
  const MutexLock lock(mutex_);
  if (turn_ != std::this_thread::get_id()) return;
  answering_.push_back(std::exchange(turn_, {}));
  if (reader_.crowded() && answering_.size() < most_answering_) wake_one();
  if (std::exchange(watchdog_sleeps_, false)) watchdog_.notify_one();
}

void Workers::step_aside() {
  const std::thread::id me = std::this_thread::get_id();
  const MutexLock lock(mutex_);
  if (turn_ == me) turn_ = {};
  std::erase(answering_, me);
  if (turn_is_free()) wake_one();
}

void Workers::watch() {
  MutexLock lock(mutex_);
  while (!reader_.stopping()) {
    const std::uint64_t before = requests_;
    watchdog_.wait_for(lock, kBetweenLooks);
    if (requests_ != before) continue;
    if (turn_is_free()) {
      wake_one();
    } else {
      watchdog_sleeps_ = true;
      while (watchdog_sleeps_ && !reader_.stopping()) watchdog_.wait(lock);
    }
  }
}

}  // namespace ixfs
