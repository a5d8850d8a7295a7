#include "cache/base/store_locks.h"

#include <cassert>
#include <ranges>
#include <utility>

namespace ixfs {
namespace {

thread_local bool has_one_stripe = false;

}  // namespace

StoreLock::StoreLock(StoreMutex& mutex, Stripe stripe, absl::FunctionRef<bool()> suffices)
    : mutex_(mutex), only_(stripe) {
  std::unique_lock held(mutex_.stripes_.at(stripe).mutex);
  has_one_stripe = true;
  const bool enough = suffices();
  held.release();
  if (!enough) widen();
}

void StoreLock::widen() {
  if (!only_) return;
  unlock();
  lock();
}

void StoreLock::assert_whole() { assert(!has_one_stripe); }

void StoreLock::lock() {
  has_one_stripe = false;
  for (auto& stripe : mutex_.stripes_) stripe.mutex.lock();
}

// The first stripe goes last, so that whoever waits for the whole mutex sleeps only once.
void StoreLock::unlock() {
  has_one_stripe = false;
  if (const std::optional<Stripe> stripe = std::exchange(only_, std::nullopt))
    return mutex_.stripes_.at(*stripe).mutex.unlock();
  for (auto& stripe : std::views::reverse(mutex_.stripes_)) stripe.mutex.unlock();
}

}  // namespace ixfs
