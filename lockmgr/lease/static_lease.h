// The lease of a volume with no coordinator: whoever is told to be the primary has it, for ever.
#pragma once

#include "lockmgr/lease/lease.h"

namespace ixfs {

class StaticLease final : public Lease {
 public:
  static constexpr std::chrono::nanoseconds kForEver = std::chrono::nanoseconds::max();

  Outcome<std::chrono::nanoseconds> renew(const Candidate& /*self*/) override { return kForEver; }
  Outcome<View> look() override { return view_; }

  Outcome<bool> take(std::int64_t version, const Term& term) override {
    view_.ours = true;
    return record(version, term);
  }

  Outcome<bool> record(std::int64_t /*version*/, const Term& term) override {
    view_.term = term;
    return true;
  }

  Outcome<void> release() override {
    view_ = {};
    return {};
  }

 private:
  View view_;
};

}  // namespace ixfs
