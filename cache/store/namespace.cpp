#include "cache/store/namespace.h"

namespace ixfs {
namespace {

// The disk is short when it has less than a twentieth left, and less than this.
constexpr std::uint64_t kAmpleBytes = 1ULL << 30U;
constexpr Duration kGraceWhenShort = std::chrono::seconds(1);
constexpr Duration kBetweenSpaceChecks = std::chrono::milliseconds(250);

bool short_of_space(Disk& disk) {
  const auto space = disk.space();
  return space && space->f_bavail < space->f_blocks / 20 && space->f_bavail * space->f_frsize < kAmpleBytes;
}

}  // namespace

Namespace::Namespace(ObjectStore& objects, const Catalog& catalog, Clock& clock, const Options& options)
    : catalog_(catalog),
      clock_(clock),
      tree_(objects, clock, options.dormancy.awake_files),
      indexes_(tree_, retired_, catalog, clock, options.profiles, options.grace),
      drafts_(tree_, catalog.published(), clock),
      cache_(catalog, tree_, retired_, clock, options.cache_bytes),
      dormancy_(tree_, catalog, clock, options.dormancy) {}

Incarnation Namespace::incarnation(const Inode& inode) const {
  const auto salt = catalog_.salts().find(inode.number);
  const std::uint64_t published =
      inode.index() != nullptr ? raw(inode.index()->info.incarnation) : raw(inode.number);
  return Incarnation{published ^ (salt != catalog_.salts().end() ? salt->second : 0)};
}

void Namespace::show(const Changes& changes, TreeUpdater::Past past) {
  TreeUpdater(tree_, indexes_, retired_, *kernel_, past).show(changes);
  invalidate_names(retired_.take_ended());
}

void Namespace::invalidate_names(const std::vector<Key>& keys) {
  for (const Key& key : keys) {
    if (const Inode* folder = tree_.folder(key.folder)) kernel_->invalidate_name(*folder, key.name);
  }
}

void Namespace::expire_names(Disk& disk) {
  StoreLock held = lock();
  if (retired_.size() > 0) {
    const bool is_short = held.unlocked([&] { return short_of_space(disk); });
    const Duration cut_short = std::max(indexes_.grace() - kGraceWhenShort, Duration::zero());
    retired_.expire(clock_.now() + (is_short ? cut_short : Duration::zero()));
  }
  invalidate_names(retired_.take_ended());
}

Instant Namespace::next_expiry() const {
  const Instant due = retired_.next_expiry();
  return due == kNever ? kNever : std::min(due, clock_.now() + kBetweenSpaceChecks);
}

void Namespace::show_postponed(Inode& database) {
  TreeUpdater(tree_, indexes_, retired_, *kernel_).catch_up(database);
  announce();
}

bool Namespace::awaits_readers() {
  const Instant now = clock_.now();
  return std::ranges::any_of(tree_.postponed(), [&](const auto& database) {
    return now - database.second.since < kReadersPatience;
  });
}

void Namespace::roll_back(Inode& database) {
  if (const InodeRef journal = journal_of(database)) {
    journal->content->replace({});
    kernel_->invalidate_bytes(*journal);
    tree_.touch(*journal);
  }
  const bool was_open = database.state.in_transaction();
  database.state.end_transaction();
  if (!was_open || !database.linked()) return;
  // If any of the transaction is written, nobody holds a read lock.
  const RecordRef record = catalog_.published().find(database.key());
  if (record && record->number == database.number) database.content->replace(record->version);
  kernel_->invalidate_bytes(database);
  tree_.touch(database);
}

void Namespace::announce() {
  StoreLock::assert_whole();
  for (const auto& [who, listener] : listeners_) listener();
}

void Namespace::listen(const void* who, std::function<void()> listener) {
  const StoreLock held = lock();
  if (listener) {
    listeners_[who] = std::move(listener);
  } else {
    listeners_.erase(who);
  }
}

void Namespace::set_kernel(KernelCache* kernel) {
  const StoreLock held = lock();
  kernel_ = kernel != nullptr ? kernel : &no_kernel_;
}

}  // namespace ixfs
