#include "cache/eviction/bounded_cache.h"

#include "cache/catalog/folders.h"
#include "cache/log.h"
#include "cache/text.h"

namespace ixfs {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLookAgain = 50ms;
constexpr std::size_t kRefilledAtOnce = 16;
constexpr Duration kRefillRetry = 5s;
constexpr std::uint64_t kLittleBytes = 8 << 20;

std::uint64_t bytes_of(const std::vector<RecordRef>& records) {
  std::uint64_t bytes = 0;
  for (const RecordRef& record : records) bytes += record->version.stored_bytes();
  return bytes;
}

// Returns how many bytes that is.
std::uint64_t add_lacking(std::vector<BoundedCache::Lack>& lacking, InodeNumber index,
                          const Version& version) {
  std::uint64_t bytes = 0;
  for (const Span& span : version.spans) {
    if (span.object->holds(span.length)) continue;
    lacking.push_back({index, span});
    bytes += span.length - span.object->sealed().value_or(Seal{}).length;
  }
  return bytes;
}

}  // namespace

BoundedCache::Figures BoundedCache::figures() const {
  Figures figures = figures_;
  figures.limit = limit_;
  figures.warm = warm_.size();
  figures.cold = ledger_.cold().size();
  return figures;
}

Problems BoundedCache::problems() const {
  Problems problems;
  for (const auto& [index, failed] : unfetchable_) problems.push_back(failed.first);
  return problems;
}

bool BoundedCache::skips(const Record& record, const RecordRef& folder) const {
  const InodeNumber index = index_holding(record, folder);
  if (!partial() || index == InodeNumber::none || warm_.contains(index)) return false;
  if (!limit_ && !ledger_.cold().contains(index)) return false;
  // A plain file that becomes a database changes under its readers.
  if (record.database && open_.contains(tree_.file(record.number))) return false;
  const auto wanted = wanted_.find(index);
  return wanted == wanted_.end() || !wanted->second;
}

InodeNumber BoundedCache::index_of(const Inode& inode) {
  if (is_local(inode.number)) return InodeNumber::none;
  if (inode.index() != nullptr || (inode.database && inode.linked())) return inode.number;
  for (const auto& [folder, name] : inode.links) {
    if (traits_of(*folder, name).claimed) return folder->number;
  }
  return InodeNumber::none;
}

std::vector<RecordRef> BoundedCache::records_of(InodeNumber index) const {
  std::vector<RecordRef> records;
  if (index == InodeNumber::none) return records;
  const State& published = ledger_.published();
  if (const Inode* file = tree_.file(index)) {
    const RecordRef record = published.find({file->parent()->number, file->links.front().name});
    if (record && record->database) records.push_back(record);
  }
  const RecordRef folder = published.folder(index);
  for (const RecordRef& record : published.in(index)) {
    if (index_holding(*record, folder) == index) records.push_back(record);
  }
  return records;
}

std::set<InodeNumber> BoundedCache::indexes_in(const Changes& changes) const {
  std::set<InodeNumber> indexes;
  if (!partial()) return indexes;
  const State& published = ledger_.published();
  const Folders after(published, changes);
  for (const auto& [key, record] : changes) {
    if (const RecordRef old = published.find(key))
      indexes.insert(index_holding(*old, published.folder(key.folder)));
    if (record)
      indexes.insert(record->index ? record->number : index_holding(*record, after.find(key.folder)));
  }
  indexes.erase(InodeNumber::none);
  return indexes;
}

Result<std::map<InodeNumber, bool>> BoundedCache::chilled_by(const Changes& changes) const {
  std::map<InodeNumber, bool> cold;
  if (!partial()) return cold;
  const Folders after(ledger_.published(), changes);
  for (const auto& [key, record] : changes) {
    if (!record || record->version.held()) continue;
    const InodeNumber index = index_holding(*record, after.find(key.folder));
    if (index == InodeNumber::none) return fail(EAGAIN, "{} has yet to be fetched", printable(key.name));
    if (!ledger_.cold().contains(index)) cold[index] = true;
  }
  return cold;
}

void BoundedCache::follow(const std::set<InodeNumber>& indexes) {
  for (const InodeNumber index : indexes) {
    const std::vector<RecordRef> records = records_of(index);
    const bool gone = records.empty();
    const auto has_bytes = [](const RecordRef& record) {
      return !record->version.spans.empty() && record->version.held();
    };
    if (ledger_.cold().contains(index) && std::ranges::any_of(records, has_bytes))
      littered_.try_emplace(index, clock_.now());
    if (gone || ledger_.cold().contains(index)) {
      set_cold(index);
    } else {
      set_warm(index);
    }
    // One that is gone lacks nothing, so the next round takes it out of the catalog.
    if (gone && ledger_.cold().contains(index)) wanted_.try_emplace(index);
  }
}

void BoundedCache::set_warm(InodeNumber index) {
  Warm& warm = warm_[index];
  const std::uint64_t bytes = bytes_of(records_of(index));
  figures_.bytes += bytes - std::exchange(warm.bytes, bytes);
}

void BoundedCache::set_cold(InodeNumber index) {
  if (const auto warm = warm_.extract(index)) figures_.bytes -= warm.mapped().bytes;
}

bool BoundedCache::is_here(const Waiter& waiter) const {
  const bool cold = ledger_.cold().contains(waiter.index) || wanted_.contains(waiter.index);
  return (waiter.index == InodeNumber::none || warm_.contains(waiter.index) || !cold) && waiter.own.held();
}

Status BoundedCache::await(Lock& lock, const InodeRef& inode, const std::function<void()>& before_waiting) {
  if (!partial() && (!inode->content || inode->linked())) return {};
  const auto own = [&] { return inode->content ? inode->content->peek() : Version{}; };
  Waiter asked{index_of(*inode), own()};
  const auto use = [&] {
    if (const auto warm = warm_.find(asked.index); warm != warm_.end()) warm->second.used_at = clock_.now();
  };
  if (is_here(asked)) {
    use();
    if (asked.index != InodeNumber::none) ++figures_.hits;
    return {};
  }

  const bool first = asked.index == InodeNumber::none || warm_.contains(asked.index) ||
                     wanted_.try_emplace(asked.index).second;
  if (first) ++figures_.misses;
  const auto waiter = waiters_.insert(waiters_.end(), asked);
  ++demands_;
  before_waiting();
  for (const Instant began = clock_.now(); !waiter->failure; changed_.wait_for(lock, kLookAgain)) {
    waiter->own = own();  // A database may have moved on.
    if (is_here(*waiter)) break;
    if (stopped_ || clock_.now() > source_here_until_) {
      waiter->failure = {EIO, stopped_ ? "this node is stopping" : "the source is away"};
    } else if (clock_.now() - std::max(began, bytes_came_at_) > kNoProgress) {
      waiter->failure = {EIO, "the source does not send it"};
    }
  }
  const std::optional<Error> failure = waiter->failure;
  waiters_.erase(waiter);
  use();
  if (!failure) return {};
  if (failure->code == ESTALE) return Failure(*failure);
  if (std::ranges::count(waiters_, asked.index, &Waiter::index) == 0) give_up(asked.index);
  const Inode* index = tree_.folder(asked.index);
  const std::string cause =
      fmt::format("{} is not in the cache, and cannot be fetched: {}",
                  printable(path_of(index != nullptr ? *index : *inode)), failure->text());
  log::warning("{}", cause);
  return fail(EIO, "{}", cause);
}

void BoundedCache::opened(const Inode& file) {
  if (limit_) ++open_.try_emplace(&file, Open{index_of(file)}).first->second.handles;
}

void BoundedCache::closed(const Inode& file) {
  if (!limit_) return;
  Open& open = open_.at(&file);
  if (const auto warm = warm_.find(open.index); warm != warm_.end()) warm->second.used_at = clock_.now();
  if (--open.handles == 0) open_.erase(&file);
}

void BoundedCache::stop() {
  stopped_ = true;
  changed_.notify_all();
}

void BoundedCache::set_source_here(bool here) {
  source_here_until_ = here ? Instant::max() : Instant::min();
  if (!here) changed_.notify_all();
}

void BoundedCache::give_up(InodeNumber index) {
  if (wanted_.erase(index) > 0) littered_[index] = clock_.now();
}

BoundedCache::Turnover BoundedCache::plan(const std::set<InodeNumber>& fetching, bool updating) {
  Turnover turnover;
  for (const InodeNumber index : ledger_.cold()) {
    if (limit_ || wanted_.size() >= kRefilledAtOnce) break;
    const auto failed = unfetchable_.find(index);
    if (failed == unfetchable_.end() || failed->second.second <= clock_.now()) wanted_.try_emplace(index);
  }
  std::uint64_t coming_bytes = 0;
  for (auto& [index, nearly_here] : wanted_) {
    const std::vector<RecordRef> records = records_of(index);
    coming_bytes += bytes_of(records);
    const std::size_t before = turnover.lacking.size();
    std::uint64_t lacking_bytes = 0;
    for (const RecordRef& record : records)
      lacking_bytes += add_lacking(turnover.lacking, index, record->version);
    nearly_here = nearly_here || lacking_bytes <= kLittleBytes;
    if (turnover.lacking.size() == before) turnover.cold[index] = false;
  }
  for (const Waiter& waiter : waiters_) add_lacking(turnover.lacking, InodeNumber::none, waiter.own);
  if (limit_ && !updating && (figures_.bytes + coming_bytes > *limit_ || !littered_.empty()))
    make_room(coming_bytes, fetching, turnover);
  return turnover;
}

void BoundedCache::finish(const Turnover& turnover, const Status& recorded) {
  for (const auto& [index, cold] : turnover.cold) {
    if (cold) continue;
    if (!recorded) {
      could_not_fetch({index, {}}, recorded.error());
      continue;
    }
    wanted_.erase(index);
    littered_.erase(index);
    unfetchable_.erase(index);
    if (records_of(index).empty()) continue;
    set_warm(index);
    warm_.at(index).used_at = clock_.now();
  }
  changed_.notify_all();
}

// If the source no longer has part of a commit, its next update brings the one that it has.
void BoundedCache::could_not_fetch(const Lack& lack, const Error& why) {
  const bool gone = why.code == ENOENT;
  for (Waiter& waiter : waiters_) {
    const bool own = std::ranges::count(waiter.own.spans, lack.span.object, &Span::object) > 0;
    if (gone && own && (waiter.index == InodeNumber::none || warm_.contains(waiter.index)))
      waiter.failure = {ESTALE, {}};
    if (!gone && (own || (lack.index != InodeNumber::none && waiter.index == lack.index)))
      waiter.failure = why;
  }
  if (!gone) give_up(lack.index);
  if (const std::vector<RecordRef> records = records_of(lack.index); !gone && !limit_ && !records.empty()) {
    const Problem problem{ledger_.published().path_of(records.front()->key),
                          "its index cannot be fetched: " + why.text(), clock_.wall()};
    unfetchable_.try_emplace(lack.index, problem, Instant()).first->second.second =
        clock_.now() + kRefillRetry;
  }
  changed_.notify_all();
}

}  // namespace ixfs
