// The lock table, against a model that keeps a mode for every byte.
#include "lockmgr/lock_table.h"

#include <array>

#include "support/checks.h"
#include "support/dice.h"

namespace ixfs::test {
namespace {

using Mode = Lock::Mode;
using Outcome = LockTable::Outcome;

constexpr LockKey kKey{1, false};
constexpr std::uint64_t kOwners = 3;
constexpr std::uint64_t kBytes = 12;

// For each owner, the mode of each byte.
using Modes = std::array<std::array<Mode, kBytes>, kOwners>;

Lock range(std::uint64_t owner, Mode mode, std::uint64_t first = 0, std::uint64_t last = Lock::kToEnd) {
  return {.owner = {.token = owner}, .mode = mode, .first = first, .last = last};
}

Lock flock(std::uint64_t owner, Mode mode) {
  return {.owner = {.token = owner, .flock = true}, .mode = mode};
}

// The model's last byte stands for all the rest of the file.
std::uint64_t last_of(const Lock& lock) { return std::min(lock.last, kBytes - 1); }

bool conflicts(const Modes& modes, const Lock& lock) {
  for (std::uint64_t owner = 0; owner < kOwners; ++owner) {
    for (std::uint64_t byte = lock.first; byte <= last_of(lock) && owner != lock.owner.token; ++byte) {
      const auto [weaker, stronger] = std::minmax(modes.at(owner).at(byte), lock.mode);
      if (weaker != Mode::unlock && stronger == Mode::exclusive) return true;
    }
  }
  return false;
}

void mark(Modes& modes, const Lock& lock) {
  for (std::uint64_t byte = lock.first; byte <= last_of(lock); ++byte)
    modes.at(lock.owner.token).at(byte) = lock.mode;
}

std::size_t count_runs(const Modes& modes) {
  std::size_t runs = 0;
  for (const auto& bytes : modes) {
    Mode before = Mode::unlock;
    for (const Mode mode : bytes) runs += std::exchange(before, mode) != mode && mode != Mode::unlock ? 1 : 0;
  }
  return runs;
}

struct Table {
  void wait(std::uint64_t id, const Lock& lock, LockKey key = kKey) {
    table.wait(key,
               {WaitId{id}, lock, [this, id](Outcome outcome) { CHECK(ended.emplace(id, outcome).second); }});
  }

  [[nodiscard]] std::vector<Lock> held() const {
    const LockTable::Entry* entry = table.find(kKey);
    return entry != nullptr ? entry->held : std::vector<Lock>();
  }

  using Ended = std::map<std::uint64_t, Outcome>;

  LockTable table;
  Ended ended;
};

TEST_CASE_FIXTURE(Table, "random byte-range locks agree with the model, and are split and joined") {
  Dice dice(1);
  Modes model{};
  for (int step = 0; step < 20'000; ++step) {
    CAPTURE(step);
    const std::uint64_t owner = dice.below(kOwners);
    const std::uint64_t first = dice.below(kBytes);
    const std::uint64_t last = first + dice.below(5);
    const Lock lock =
        range(owner, static_cast<Mode>(dice.below(3)), first, last < kBytes - 1 ? last : Lock::kToEnd);
    const bool refused = conflicts(model, lock);
    REQUIRE(table.conflict(kKey, lock).has_value() == refused);
    REQUIRE(table.set(kKey, lock) == (refused ? Outcome::conflict : Outcome::granted));
    if (!refused) mark(model, lock);
    if (dice.one_in(20)) {
      table.release(kKey, [&](const Lock& any) { return any.owner.token == owner; });
      model.at(owner) = {};
    }

    Modes found{};
    for (const Lock& any : held()) mark(found, any);
    REQUIRE(found == model);
    REQUIRE(held().size() == count_runs(model));
    REQUIRE(table.entries().empty() == held().empty());
  }
}

TEST_CASE_FIXTURE(Table, "waiters are granted in order, as far as they can share") {
  table.set(kKey, range(1, Mode::exclusive));
  wait(2, range(2, Mode::shared));
  wait(3, range(3, Mode::exclusive));
  wait(4, range(4, Mode::shared));
  CHECK(ended.empty());
  table.set(kKey, range(1, Mode::shared));
  CHECK(ended == Ended{{2, Outcome::granted}, {4, Outcome::granted}});
  table.release(kKey, [](const Lock&) { return true; });
  CHECK(ended.at(3) == Outcome::granted);
}

TEST_CASE_FIXTURE(Table, "a cancelled wait leaves nothing behind") {
  table.set(kKey, range(1, Mode::exclusive));
  wait(2, range(2, Mode::exclusive));
  table.cancel([](LockKey, const auto& waiter) { return waiter.id == WaitId{2}; }, Outcome::interrupted);
  table.set(kKey, range(1, Mode::unlock));
  CHECK(ended == Ended{{2, Outcome::interrupted}});
  CHECK(table.entries().empty());
}

TEST_CASE_FIXTURE(Table, "the wait that would close a cycle is refused") {
  for (const std::uint64_t owner : {1, 2, 3})
    table.set(LockKey::of(FileId{owner}), range(owner, Mode::exclusive));
  for (const std::uint64_t owner : {1, 2, 3})
    wait(owner, range(owner, Mode::exclusive), LockKey::of(FileId{owner % 3 + 1}));
  CHECK(ended == Ended{{3, Outcome::deadlock}});
}

TEST_CASE_FIXTURE(Table, "flock and byte-range locks ignore each other") {
  CHECK(table.set(kKey, range(1, Mode::exclusive)) == Outcome::granted);
  CHECK(table.set(kKey, flock(2, Mode::exclusive)) == Outcome::granted);
  CHECK(table.set(kKey, flock(1, Mode::shared)) == Outcome::conflict);
}

TEST_CASE_FIXTURE(Table, "two that upgrade a flock do not wait for each other") {
  table.set(kKey, flock(1, Mode::shared));
  table.set(kKey, flock(2, Mode::shared));
  wait(1, flock(1, Mode::exclusive));
  wait(2, flock(2, Mode::exclusive));
  CHECK(ended.size() == 1);
  table.release(kKey, [](const Lock&) { return true; });
  CHECK(ended == Ended{{1, Outcome::granted}, {2, Outcome::granted}});
}

}  // namespace
}  // namespace ixfs::test
