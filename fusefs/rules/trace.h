// The latest operations in each folder, and who made them. Guarded by the store's mutex.
#pragma once

#include <deque>
#include <list>
#include <vector>

#include "cache/base/clock.h"
#include "cache/base/containers.h"
#include "cache/base/ids.h"
#include "cache/base/mutex.h"
#include "lockmgr/processes.h"

namespace ixfs {

class Trace {
 public:
  static constexpr std::size_t kFolders = 256;
  static constexpr std::size_t kRoutineEvents = 200;
  // Refusals, fences and losses are kept apart, where an engine's routine cannot push them out.
  static constexpr std::size_t kNotableEvents = 50;

  struct Event {
    WallTime at;
    Process by;
    std::string_view action;  // A literal.
    std::string name;
    std::string remark{};  // Makes it notable.
    std::uint64_t order = 0;
  };

  void add(InodeNumber folder, Event event);
  // Oldest first.
  [[nodiscard]] std::vector<Event> of(InodeNumber folder) const;

 private:
  struct Log {
    InodeNumber folder;
    std::deque<Event> routine{};
    std::deque<Event> notable{};
  };

  Mutex between_stripes_;  // For `add`, for which a stripe is enough.
  std::list<Log> logs_;    // Most recently added to first.
  absl::flat_hash_map<InodeNumber, std::list<Log>::iterator> by_folder_;
  std::uint64_t events_ = 0;
};

}  // namespace ixfs
