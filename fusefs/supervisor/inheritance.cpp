#include "fusefs/supervisor/inheritance.h"

#include "fusefs/supervisor/entries.h"

namespace ixfs {

Inheritance::Inheritance(std::map<SharedLog::Kind, SharedLog::Entries> found, Role role)
    : entries(std::move(found)) {
  const auto last = parse_entry<handover::Role>(one(SharedLog::Kind::role));
  planned = !of(SharedLog::Kind::farewell).empty();
  stays_primary = last.primary() && role == Role::primary;
  stays_replica = !last.primary() && role != Role::primary;
  kernel_is_behind = !planned || !same_role() ||
                     parse_entry<handover::Farewell>(one(SharedLog::Kind::farewell)).kernel_is_behind();
  write_generation = last.write_generation();
}

const SharedLog::Entries& Inheritance::of(SharedLog::Kind kind) const {
  static const SharedLog::Entries kNone;
  const auto found = entries.find(kind);
  return found != entries.end() ? found->second : kNone;
}

std::string Inheritance::one(SharedLog::Kind kind) const {
  return of(kind).empty() ? "" : of(kind).begin()->second;
}

}  // namespace ixfs
