// A table of made-up processes and their threads. Any thread.
#pragma once

#include <functional>
#include <map>

#include "lockmgr/processes.h"

namespace ixfs::test {

class FakeProcesses final : public Processes {
 public:
  // Returns the pid, which is also the id of its first thread.
  pid_t spawn(std::string command, pid_t parent = 1) {
    const std::scoped_lock lock(mutex_);
    ++last_id_;
    by_thread_[last_id_] = {last_id_, parent, std::move(command)};
    return last_id_;
  }

  pid_t add_thread(pid_t process) {
    const std::scoped_lock lock(mutex_);
    by_thread_[++last_id_] = by_thread_.at(process);
    return last_id_;
  }

  Process of_thread(pid_t thread) override {
    const std::scoped_lock lock(mutex_);
    const auto found = by_thread_.find(thread);
    return found == by_thread_.end() ? Process() : found->second;
  }

  bool is_being_killed(pid_t thread) override { return while_waiting && while_waiting(thread); }

  // Runs inside an open that waits for a bounded cache, and says whether its caller has been killed.
  std::function<bool(pid_t)> while_waiting;

 private:
  std::mutex mutex_;
  std::map<pid_t, Process> by_thread_;
  pid_t last_id_ = 100;
};

}  // namespace ixfs::test
