#include "cache/bounded_cache.h"

#include "cache/catalog/folders.h"
#include "cache/log.h"
#include "cache/text.h"

namespace ixfs {
namespace {

using namespace std::chrono_literals;

// An engine that opens an index has none of its files open at some moments, so one that was used this lately
// stays: for the first if another needs its room, and otherwise for the second.
constexpr Duration kShortestStay = 250ms;
constexpr Duration kStayOverLimit = 2s;
constexpr Duration kLookAgain = 50ms;
constexpr std::size_t kRefilledAtOnce = 16;

std::uint64_t bytes_of(const std::vector<RecordRef>& records) {
  std::uint64_t bytes = 0;
  for (const RecordRef& record : records) bytes += record->version.stored_bytes();
  return bytes;
}

void add_objects(std::set<ObjectRef>& objects, const Version& version) {
  for (const Span& span : version.spans) objects.insert(span.object);
}

void add_lacking(std::vector<BoundedCache::Lack>& lacking, InodeNumber index, const Version& version) {
  for (const Span& span : version.spans) {
    if (!span.object->holds(span.length)) lacking.push_back({index, span});
  }
}

// With passthrough, the kernel says that a file is closed while it is still mapped.
bool is_mapped(const RecordRef& record) {
  if (!record->version.flat()) return false;
  const Result<FileRef> file = record->version.spans.front().object->file();
  return file && (*file)->open_elsewhere();
}

}  // namespace

BoundedCache::Figures BoundedCache::figures() const {
  Figures figures = figures_;
  figures.limit = limit_;
  figures.warm = warm_.size();
  figures.cold = ledger_.cold().size();
  return figures;
}

InodeNumber BoundedCache::index_of(const Inode& inode) const {
  if (is_local(inode.number)) return InodeNumber::none;
  if (inode.index() != nullptr || (inode.database && inode.linked())) return inode.number;
  for (const auto& [folder, name] : inode.links) {
    if (traits_of(*folder, name).claimed) return folder->number;
  }
  return InodeNumber::none;
}

std::vector<RecordRef> BoundedCache::records_of(InodeNumber index) const {
  std::vector<RecordRef> records;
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
    if (const RecordRef old = published.find(key)) indexes.insert(index_holding(*old, published.folder(key.folder)));
    if (record) indexes.insert(record->index ? record->number : index_holding(*record, after.find(key.folder)));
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
    const bool gone = records_of(index).empty();
    if (gone || ledger_.cold().contains(index)) {
      set_cold(index);
    } else {
      set_warm(index);
    }
    // One that is gone lacks nothing, so the next round takes it out of the catalog.
    if (gone && ledger_.cold().contains(index)) wanted_.insert(index);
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

  const bool first = asked.index == InodeNumber::none || warm_.contains(asked.index) || wanted_.insert(asked.index).second;
  if (first) ++figures_.misses;
  const auto waiter = waiters_.insert(waiters_.end(), asked);
  ++demands_;
  before_waiting();
  for (const Instant began = clock_.now(); !waiter->failure; changed_.wait_for(lock, kLookAgain)) {
    waiter->own = own();  // A database may have moved on.
    if (is_here(*waiter)) break;
    if (!heard_at_ || clock_.now() - *heard_at_ > kSourceSilence) {
      waiter->failure = {EIO, "the source is away"};
    } else if (clock_.now() - std::max(began, bytes_came_at_) > kNoProgress) {
      waiter->failure = {EIO, "the source does not send it"};
    }
  }
  const std::optional<Error> failure = waiter->failure;
  waiters_.erase(waiter);
  use();
  if (!failure) return {};
  if (failure->code == ESTALE) return Failure(*failure);
  wanted_.erase(asked.index);
  const Inode* index = tree_.folder(asked.index);
  const std::string cause =
      fmt::format("{} is not in the cache, and cannot be fetched: {}", printable(path_of(index != nullptr ? *index : *inode)), failure->text());
  log::warning("{}", cause);
  return fail(EIO, "{}", cause);
}

void BoundedCache::opened(const Inode& file) {
  if (limit_) ++open_[&file];
}

void BoundedCache::closed(const Inode& file) {
  if (!limit_) return;
  if (--open_.at(&file) == 0) open_.erase(&file);
  if (const auto warm = warm_.find(index_of(file)); warm != warm_.end()) warm->second.used_at = clock_.now();
}

void BoundedCache::heard_source(bool bytes_came) {
  heard_at_ = clock_.now();
  if (bytes_came) bytes_came_at_ = clock_.now();
}

void BoundedCache::lost_source() {
  heard_at_.reset();
  changed_.notify_all();
}

BoundedCache::Turnover BoundedCache::plan() {
  Turnover turnover;
  for (auto cold = ledger_.cold().begin(); !limit_ && cold != ledger_.cold().end() && wanted_.size() < kRefilledAtOnce; ++cold)
    wanted_.insert(*cold);
  std::uint64_t coming_bytes = 0;
  for (const InodeNumber index : wanted_) {
    const std::vector<RecordRef> records = records_of(index);
    coming_bytes += bytes_of(records);
    const std::size_t before = turnover.lacking.size();
    for (const RecordRef& record : records) add_lacking(turnover.lacking, index, record->version);
    if (turnover.lacking.size() == before) turnover.cold[index] = false;
  }
  for (const Waiter& waiter : waiters_) add_lacking(turnover.lacking, InodeNumber::none, waiter.own);
  if (limit_ && figures_.bytes + coming_bytes > *limit_) make_room(coming_bytes, turnover);
  return turnover;
}

void BoundedCache::make_room(std::uint64_t coming_bytes, Turnover& turnover) {
  std::set<InodeNumber> in_use;
  std::set<ObjectRef> kept;
  for (const auto& [file, count] : open_) {
    in_use.insert(index_of(*file));
    add_objects(kept, file->content->peek());
  }
  for (const Waiter& waiter : waiters_) {
    in_use.insert(waiter.index);
    add_objects(kept, waiter.own);
  }
  for (const RecordRef& pinned : ledger_.local()) {
    in_use.insert(pinned->pinned_from);
    add_objects(kept, pinned->version);
  }
  std::multimap<Instant, InodeNumber> coldest;
  for (const auto& [index, warm] : warm_) {
    const bool may_go = clock_.now() - warm.used_at >= (coming_bytes > 0 ? kShortestStay : kStayOverLimit);
    if (may_go && !in_use.contains(index)) coldest.emplace(warm.used_at, index);
  }

  for (const auto& [used_at, index] : coldest) {
    if (figures_.bytes + coming_bytes <= limit_.value_or(0)) break;
    const std::vector<RecordRef> records = records_of(index);
    if (std::ranges::any_of(records, is_mapped)) {
      warm_.at(index).used_at = clock_.now();
      continue;
    }
    set_cold(index);
    turnover.cold[index] = true;
    ++figures_.evictions;
    const auto needed_at = [&](const Link& link) {
      return !traits_of(*link.folder, link.name).claimed || !skips(link.folder->number);
    };
    std::set<ObjectRef> objects;
    for (const RecordRef& record : records) {
      const Inode* file = tree_.file(record->number);
      const bool shared = !record->database && file != nullptr && std::ranges::any_of(file->links, needed_at);
      add_objects(shared ? kept : objects, record->version);
    }
    for (const Retired::Name& name : retired_.in(index)) {
      // One that was moved to another index is still that one's.
      const Inode* moved = tree_.file(name.inode->number);
      if (name.inode->content && moved == nullptr) add_objects(objects, name.inode->content->peek());
    }
    for (const ObjectRef& object : objects) {
      if (kept.contains(object)) continue;
      object->disclaim();
      turnover.evicted.push_back(object);
    }
  }
}

void BoundedCache::finish(const Turnover& turnover, const Status& recorded) {
  for (const auto& [index, cold] : turnover.cold) {
    if (cold) continue;
    wanted_.erase(index);
    if (!recorded) {
      could_not_fetch({index, {}}, recorded.error());
    } else if (!records_of(index).empty()) {
      set_warm(index);
      warm_.at(index).used_at = clock_.now();
    }
  }
  changed_.notify_all();
}

// If the source no longer has part of a commit, its next update brings the one that it has.
void BoundedCache::could_not_fetch(const Lack& lack, const Error& why) {
  const bool gone = why.code == ENOENT;
  for (Waiter& waiter : waiters_) {
    const bool own = std::ranges::count(waiter.own.spans, lack.span.object, &Span::object) > 0;
    if (gone && own && (waiter.index == InodeNumber::none || warm_.contains(waiter.index))) waiter.failure = {ESTALE, {}};
    if (!gone && (own || (lack.index != InodeNumber::none && waiter.index == lack.index))) waiter.failure = why;
  }
  if (!gone) wanted_.erase(lack.index);
  changed_.notify_all();
}

}  // namespace ixfs
