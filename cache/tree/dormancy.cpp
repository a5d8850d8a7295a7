#include "cache/tree/dormancy.h"

#include <bit>

namespace ixfs {
namespace {

constexpr int kVisitsPerStep = 256;
constexpr std::size_t kFewestForEarlyRound = 1000;
constexpr std::uint8_t kIdleFromRounds = 2;
// The kernel is asked for a file less and less often, since it may be open or mapped for good.
constexpr std::uint8_t kLongestPauseRounds = 64;

}  // namespace

std::optional<std::vector<InodeRef>> Dormancy::step(std::uint64_t durable_changes) {
  if (folders_.empty()) {
    const bool due = clock_.now() >= next_round_at_ || tree_.awake_files() > next_round_from_files_;
    if (!tree_.crowded() || !due) return std::nullopt;
    folders_ = tree_.folder_numbers();
  }

  std::vector<InodeRef> held;
  for (int visits = 0; visits < kVisitsPerStep && !folders_.empty(); ++visits) {
    const Inode* folder = tree_.folder(folders_.back());
    const Folder::Entries none;
    const Folder::Entries& awake = folder != nullptr ? folder->folder->awake() : none;
    const auto next = awake.upper_bound(last_name_);
    if (next == awake.end()) {
      folders_.pop_back();
      last_name_.clear();
      continue;
    }

    last_name_ = next->first;
    Inode& file = *next->second;
    if (++file.idle_rounds == 2 * kLongestPauseRounds) file.idle_rounds = kLongestPauseRounds;
    const bool unheld = next->second.use_count() == 1;
    if (file.idle_rounds < kIdleFromRounds || !(unheld || std::has_single_bit(file.idle_rounds.load())))
      continue;
    RecordRef record = record_for(file, durable_changes);
    if (record && unheld) {
      tree_.put_to_sleep(file, std::move(record));
    } else if (record) {
      held.push_back(next->second);
    }
  }
  // Counted from its end, so that the kernel has had time to let go.
  next_round_at_ = clock_.now() + options_.between_rounds;
  // A walk of the whole tree wakes files too fast to wait for that.
  next_round_from_files_ = tree_.awake_files() + std::max(options_.awake_files / 8, kFewestForEarlyRound);
  return held;
}

RecordRef Dormancy::record_for(const Inode& file, std::uint64_t durable_changes) const {
  const bool has_own_state = file.changed_at > durable_changes || !file.state.at_rest() || file.counter;
  if (!file.content || file.links.size() != 1 || has_own_state || file.content->draft() ||
      file.content->exposed() || tree_.file(file.number) != &file) {
    return nullptr;
  }
  const RecordRef record = catalog_.recorded(file.key());
  const Version version = file.content->peek();
  const bool same = record && record->number == file.number && !record->database &&
                    record->version.checksummed() && record->attributes == file.attributes &&
                    version.unchanged_since(record->version);
  return same ? record : nullptr;
}

}  // namespace ixfs
