// What a daemon finds in the shared log when it starts, and what it may make of that.
#pragma once

#include "cache/catalog/header.h"
#include "fusefs/supervisor/shared_log.h"

namespace ixfs {

struct Inheritance {
  Inheritance(std::map<SharedLog::Kind, SharedLog::Entries> found, Role role);

  [[nodiscard]] const SharedLog::Entries& of(SharedLog::Kind kind) const;
  // The only one of its kind; empty if there is none.
  [[nodiscard]] std::string one(SharedLog::Kind kind) const;
  [[nodiscard]] bool same_role() const { return stays_primary || stays_replica; }

  std::map<SharedLog::Kind, SharedLog::Entries> entries;
  // The last daemon finished every call and handed everything over. Otherwise it crashed, and the entries are
  // of open files only, as of their last replies.
  bool planned = false;
  bool stays_primary = false;
  bool stays_replica = false;
  bool kernel_is_behind = true;        // Its caches may hold what is no longer so.
  std::uint64_t write_generation = 0;  // The last daemon's.
};

}  // namespace ixfs
