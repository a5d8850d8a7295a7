#include "replication/protocol/filler.h"

namespace ixfs {

Filler::~Filler() { set_source_here(false); }

void Filler::set_source_here(bool here) {
  const std::uint64_t fetched = fetcher_.bytes_fetched();
  const bool progressed = std::exchange(bytes_seen_, fetched) != fetched && !fetching_.empty();
  if (std::exchange(source_here_, here) == here && !progressed) return;
  const Store::Lock lock = store_.lock();
  store_.cache().set_source_here(here);
  if (progressed) store_.cache().note_progress();
}

void Filler::look_again() {
  failed_.clear();
  due_ = due_ || !complete_;
}

bool Filler::work() {
  const std::uint64_t demands = store_.cache().demands();
  if (std::exchange(demands_seen_, demands) == demands && !due_) return false;
  due_ = false;
  const auto indexes = std::views::keys(outstanding_);
  const std::vector<BoundedCache::Lack> lacking =
      store_.turn_cache_over({indexes.begin(), indexes.end()}, intake_.fetching());
  {
    const Store::Lock lock = store_.lock();
    complete_ = !store_.cache().partial();
  }
  bool added = false;
  for (const BoundedCache::Lack& lack : lacking) {
    const Span& span = lack.span;
    if (failed_.contains(span.object->id()) || !fetching_.insert(span.object->id()).second) continue;
    ++outstanding_[lack.index];
    const auto done = [this, lack](const Status& fetched) {
      fetching_.erase(lack.span.object->id());
      if (--outstanding_.at(lack.index) == 0) due_ = outstanding_.erase(lack.index) > 0;
      if (fetched) return;
      failed_.insert(lack.span.object->id());
      const Store::Lock lock = store_.lock();
      store_.cache().could_not_fetch(lack, fetched.error());
    };
    fetcher_.add({span.object->id(),
                  span.object,
                  {span.length, span.checksum.value_or(Checksum{})},
                  done,
                  Pace::catch_up,
                  true});
    added = true;
  }
  return added;
}

}  // namespace ixfs
