// Preloaded into a program, this measures the processor time that its threads spend holding each mutex. At
// the end it prints "mutex SHARE TIMES" for each, where SHARE is of all the program's processor time.
#include <dlfcn.h>
#include <pthread.h>

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <cstdio>
#include <ctime>
#include <random>
#include <string>
#include <tuple>

namespace {

// Reading the clock takes a system call, so only one hold in this many is timed, and one at a time.
constexpr std::int64_t kSampleOneIn = 13;
constexpr std::size_t kSlots = 65521;

struct Tally {
  std::atomic<std::int64_t> nanoseconds;
  std::atomic<std::int64_t> times;
};

std::int64_t nanoseconds_of(clockid_t clock) {
  timespec now{};
  ::clock_gettime(clock, &now);
  return (now.tv_sec * 1'000'000'000) + now.tv_nsec;
}

// Mutexes that share a slot are counted together, which errs on the high side.
std::array<Tally, kSlots> tallies;
thread_local std::minstd_rand chance(std::random_device{}());
thread_local pthread_mutex_t* timed = nullptr;
thread_local std::int64_t timed_from = 0;

[[gnu::destructor]] void report() {
  const auto total = static_cast<double>(nanoseconds_of(CLOCK_PROCESS_CPUTIME_ID));
  for (const Tally& tally : tallies) {
    const double share = static_cast<double>(tally.nanoseconds * kSampleOneIn) / total;
    const std::string line =
        "mutex " + std::to_string(share) + " " + std::to_string(tally.times * kSampleOneIn) + "\n";
    if (share > 0.001) std::ignore = std::fputs(line.c_str(), stderr);
  }
}

auto* next(const char* name) { return std::bit_cast<int (*)(pthread_mutex_t*)>(::dlsym(RTLD_NEXT, name)); }

}  // namespace

extern "C" int pthread_mutex_lock(pthread_mutex_t* mutex) {
  static auto* const kLock = next("pthread_mutex_lock");
  const int outcome = kLock(mutex);
  if (timed == nullptr && chance() % kSampleOneIn == 0) {
    timed = mutex;
    // The first reading's own cost is left out.
    const std::int64_t first = nanoseconds_of(CLOCK_THREAD_CPUTIME_ID);
    timed_from = (2 * nanoseconds_of(CLOCK_THREAD_CPUTIME_ID)) - first;
  }
  return outcome;
}

extern "C" int pthread_mutex_unlock(pthread_mutex_t* mutex) {
  static auto* const kUnlock = next("pthread_mutex_unlock");
  if (timed == mutex) {
    timed = nullptr;
    Tally& tally = tallies.at(std::bit_cast<std::uintptr_t>(mutex) % kSlots);
    tally.nanoseconds += nanoseconds_of(CLOCK_THREAD_CPUTIME_ID) - timed_from;
    ++tally.times;
  }
  return kUnlock(mutex);
}
