// Deletes that were refused to a fenced writer, and that it may try again long after its lock has gone.
// Lucene does so silently, when its directory is closed or its next writer opens, and by then those names may
// be a commit's. It retries by path, so an index goes by its path here, whichever folder is there by then.
// Not thread-safe.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "lockmgr/processes.h"

namespace ixfs {

class LateDeletes {
 public:
  // For one process in one index. Beyond that, all its deletes there are distrusted.
  static constexpr std::size_t kMaxNames = 10'000;

  explicit LateDeletes(Processes& processes) : processes_(processes) {}

  void refused(const std::string& index, pid_t thread, const std::string& name);
  // Its commit stands though it was told that it failed, and it may have no lock to be fenced by.
  void distrust_all(const std::string& index, pid_t thread);
  // An operator vouches for the processes that the daemon cannot see. False if none was distrusted.
  bool pardon_unseen(const std::string& index) { return suspects_.erase({index, 0}) > 0; }
  // Having committed, the process knows again which files are in use.
  void committed(const std::string& index, pid_t thread);

  // Around a commit. If the daemon dies in between, the commit may stand and its writer will hear that it
  // failed.
  void begin_commit(const std::string& index, pid_t pid);
  void end_commit(const std::string& index, pid_t pid);
  // A commit counts as answered from the second of these after its end, when the reply has surely gone.
  // Returns whether any is still to be counted so.
  bool tick();
  // The daemon is stopping, and has answered every call.
  void all_answered();
  // The node has stopped being the primary, and no longer knows which files the last commits need.
  void forget_commits();
  // Takes over the suspects of the daemon's last run, and from now on hands its own to `save`. What is saved
  // need not be durable, since no suspect outlives the host.
  void remember(const std::string& saved, std::function<void(const std::string&)> save);

  [[nodiscard]] bool empty() const { return suspects_.empty(); }
  // Whether the delete must be refused once more. `needed` says that the last commit is known to use the
  // file.
  [[nodiscard]] bool distrusts(const std::string& index, pid_t thread, const std::string& name,
                               bool needed) const;

 private:
  using Who = std::pair<std::string, pid_t>;  // An index and a process.

  struct Suspect {
    std::set<std::string> names;
    bool all = false;
    bool has_committed = false;
  };

  struct Committer {
    int calls = 0;
    bool ended_before_last_tick = false;
  };

  Suspect& suspect(const std::string& index, pid_t thread);
  [[nodiscard]] std::string line_of(const Who& who) const;
  void save();

  Processes& processes_;
  std::map<Who, Suspect> suspects_;
  std::map<Who, Committer> committing_;
  std::function<void(const std::string&)> save_;
  // As they were last saved. A commit adds only its own, however many others are under way.
  std::string lines_;
};

}  // namespace ixfs
