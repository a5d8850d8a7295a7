// The threads that serve the kernel. They take turns to read a request, and answer it once they have given up
// the turn. RELEASE is the exception, since the kernel does not wait for it: it takes effect within the turn,
// so a lock is free by the time its closer's next call is read.
//
// Waking a thread costs more than most answers do, so the same one usually takes the next turn too. Another
// is woken when a request is about to wait, or when requests queue up and there are cores to spare. A
// *watchdog* wakes one too if the turn has been left free for long, as when a disk call hangs.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "cache/base/mutex.h"
#include "fusefs/mount/request_reader.h"

namespace ixfs {

class Workers {
 public:
  // Threads are started as they are needed, so that calls which wait for replicas hold up no reader.
  static constexpr std::size_t kMaxThreads = 1024;

  Workers();
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers() { stop(); }

  // Answers the kernel's first request, which settles what the two of us can do, and returns it; empty if
  // there was none. A daemon that takes over a mount gives the one that it had, and only libfuse hears it
  // again.
  std::string greet(fuse_session* session, std::string earlier = {});
  void start(std::function<void(RequestBuffer&)> process);
  void stop();

  // The calling thread's request is about to wait.
  void step_aside();
  // Does nothing unless the calling thread has the turn.
  void give_up_turn();
  [[nodiscard]] std::uint64_t requests() const { return requests_; }

  // Readable once the workers have been told to stop, or the filesystem has been unmounted.
  [[nodiscard]] int stopping_descriptor() const { return reader_.stopping_descriptor(); }

 private:
  void work();
  // False if the workers are stopping.
  bool take_turn(bool is_new);
  void watch();
  void wake_one() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void begin_stopping();
  [[nodiscard]] bool turn_is_free() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return turn_ == std::thread::id();
  }

  const std::size_t most_answering_;
  std::function<void(RequestBuffer&)> process_;
  RequestReader reader_;  // For whoever has the turn.
  std::atomic<std::uint64_t> requests_ = 0;

  Mutex mutex_;
  std::thread::id turn_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::thread::id> answering_ ABSL_GUARDED_BY(mutex_);  // But for those that have stepped aside.
  std::size_t idle_ ABSL_GUARDED_BY(mutex_) = 0;
  bool watchdog_sleeps_ ABSL_GUARDED_BY(mutex_) = false;
  std::condition_variable vacancy_;
  std::condition_variable watchdog_;
  std::vector<std::jthread> threads_;
};

}  // namespace ixfs
