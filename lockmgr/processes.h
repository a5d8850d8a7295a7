// Who a request comes from. The kernel names a thread; rights belong to its process. Any thread.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <mutex>
#include <string>
#include <unordered_map>

namespace ixfs {

struct Process {
  pid_t pid = 0;  // 0 if it has ended, or runs in a pid namespace that the daemon cannot see.
  pid_t parent = 0;
  std::string command;
};

class Processes {
 public:
  virtual ~Processes() = default;

  virtual Process of_thread(pid_t thread) = 0;
  // Whether a signal will end it as soon as its call returns.
  virtual bool is_being_killed(pid_t thread) = 0;

  // Whether the thread belongs to the process `pid`, or to one of its descendants.
  bool in_family(pid_t thread, pid_t pid);
};

// Reads /proc, and remembers each answer for a moment.
class SystemProcesses final : public Processes {
 public:
  Process of_thread(pid_t thread) override;
  bool is_being_killed(pid_t thread) override;

 private:
  std::mutex mutex_;
  std::unordered_map<pid_t, Process> known_;
  std::chrono::steady_clock::time_point forget_at_;
};

}  // namespace ixfs
