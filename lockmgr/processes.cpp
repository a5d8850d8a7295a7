#include "lockmgr/processes.h"

#include <csignal>
#include <fstream>

namespace ixfs {
namespace {

// Far too short for the kernel to hand a thread's id to another process.
constexpr auto kMemory = std::chrono::milliseconds(200);
constexpr int kMaxGenerations = 64;

// `status` is the one file of a process that can be read while it waits for us inside exec.
Process read_process(pid_t thread) {
  Process process;
  std::ifstream status("/proc/" + std::to_string(thread) + "/status");
  for (std::string field, rest; status >> field; std::getline(status, rest)) {
    if (field == "Tgid:") status >> process.pid;
    if (field == "PPid:" && status >> process.parent) break;
  }
  std::ifstream command("/proc/" + std::to_string(process.pid) + "/comm");
  std::getline(command, process.command);
  return process;
}

}  // namespace

bool Processes::in_family(pid_t thread, pid_t pid) {
  Process process = of_thread(thread);
  for (int generation = 0; process.pid != pid && process.parent > 0 && generation < kMaxGenerations;
       ++generation) {
    process = of_thread(process.parent);
  }
  return process.pid == pid;
}

// The kernel turns any fatal signal into a SIGKILL for each thread.
bool SystemProcesses::is_being_killed(pid_t thread) {
  std::ifstream status("/proc/" + std::to_string(thread) + "/status");
  std::uint64_t pending = 0;
  for (std::string field, rest; status >> field; std::getline(status, rest)) {
    if (field == "SigPnd:" && status >> std::hex >> pending) break;
  }
  return (pending >> (SIGKILL - 1U) & 1U) != 0;
}

Process SystemProcesses::of_thread(pid_t thread) {
  if (thread == 0) return {};
  const std::scoped_lock lock(mutex_);
  if (const auto now = std::chrono::steady_clock::now(); now > forget_at_) {
    known_.clear();
    forget_at_ = now + kMemory;
  }
  const auto found = known_.find(thread);
  return found != known_.end() ? found->second : known_[thread] = read_process(thread);
}

}  // namespace ixfs
