#include "replication/protocol/filler.h"

namespace ixfs {

Filler::~Filler() {
  const Store::Lock lock = store_.lock();
  store_.cache().lost_source();
}

void Filler::heard_source() {
  if (!active_) return;
  const Store::Lock lock = store_.lock();
  store_.cache().heard_source(std::exchange(bytes_seen_, fetcher_.bytes_fetched()) != fetcher_.bytes_fetched());
}

void Filler::look_again() {
  failed_.clear();
  due_ = active_;
}

bool Filler::work() {
  const std::uint64_t demands = store_.cache().demands();
  if (std::exchange(demands_seen_, demands) == demands && !due_) return false;
  due_ = false;
  {
    const Store::Lock lock = store_.lock();
    active_ = store_.cache().partial() || demands > 0;
    store_.cache().heard_source(false);
  }
  bool added = false;
  for (const BoundedCache::Lack& lack : store_.turn_cache_over()) {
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
    fetcher_.add({span.object->id(), span.object, {span.length, span.checksum.value_or(Checksum{})}, done, Pace::catch_up, true});
    added = true;
  }
  return added;
}

}  // namespace ixfs
