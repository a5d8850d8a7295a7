#include "cache/commit/drafts.h"

#include "cache/objects/draft_copy.h"

namespace ixfs {
namespace {

// Engines merge away or repack some large files before any commit. Guessing stops while that has cost more
// than this fraction of what was used.
constexpr std::uint64_t kWasteDivisor = 16;
// These bound what is wasted if a file that is synced ahead is then merged away.
constexpr std::uint64_t kSmallBytes = 256 << 10;
constexpr std::size_t kMaxSyncedTogether = 32;
// A scratch file that is fsynced is about to be renamed onto a commit file, or else never will be.
constexpr Duration kScratchLife = std::chrono::seconds(5);

}  // namespace

void Drafts::watch(const InodeRef& file) {
  const MutexLock lock(between_stripes_);
  if (drafts_.size() < kMaxFiles) drafts_.try_emplace(file->number, Draft{file});
}

std::vector<InodeRef> Drafts::next_to_be_synced(const Inode& index) {
  std::vector<InodeRef> files;
  if (index.index() == nullptr || !index.index()->info.profile->syncs_to_commit) return files;
  for (const auto& [name, file] : index.folder->active_entries()) {
    if (files.size() == kMaxSyncedTogether) break;
    const bool finished = file->state.transient() && file->writers == 0 && !file->content->exposed();
    if (finished && file->content->size() <= kSmallBytes && traits_of(index, name).claimed)
      files.push_back(file);
  }
  return files;
}

bool Drafts::note_synced(const InodeRef& file) {
  const Traits traits = traits_of(*file);
  if (traits.plain() || file->parent()->index() == nullptr || file->parent()->folder->local) return false;
  const Version version = file->content->peek();
  if (!version.flat() || version.size == 0 || version.spans.front().object->sealed()) return false;
  watch(file);
  const auto found = drafts_.find(file->number);
  const std::uint64_t before = version_;
  if (found != drafts_.end()) offer(found->second, version, true);
  return version_ != before;
}

void Drafts::offer(Draft& draft, const Version& version, bool synced) {
  const ObjectId id = version.spans.front().object->id();
  if (draft.object.value_or(id) != id || mostly_holes(version)) return;
  draft.object = id;
  draft.offered_at = clock_.now();
  const Offer now{version.size, synced};
  if (std::exchange(offers_[id], now) != now) ++version_;
}

bool Drafts::follow(Draft& draft) {
  const InodeRef file = draft.file.lock();
  const bool named = file && file->linked();
  const RecordRef record = named ? published_.find(file->key()) : nullptr;
  const bool used = record && record->number == file->number;
  const bool stale =
      named && draft.object && !traits_of(*file).claimed && clock_.now() - draft.offered_at > kScratchLife;
  if (!named || used || stale) {
    if (!draft.object) return false;
    (used ? bytes_used_ : bytes_wasted_) += offers_.extract(*draft.object).mapped().length;
    ++version_;
    return false;
  }
  if (file->state.synced()) return draft.object.has_value();
  if (file->content->exposed() && !std::exchange(draft.looked_at, true)) return true;
  if (!tree_.refresh(*file)) return true;
  const Version version = file->content->peek();
  if (version.size < kLargeBytes || !version.flat()) return file->writers > 0 || draft.object;
  if (draft.object || bytes_wasted_ <= bytes_used_ / kWasteDivisor) offer(draft, version, false);
  return true;
}

Instant Drafts::next_look() const {
  Instant due = kNever;
  for (const auto& [number, draft] : drafts_) {
    const InodeRef file = draft.file.lock();
    if (!file || (file->writers > 0 && !file->state.synced())) return kSoon;
    if (draft.object && !traits_of(*file).claimed) due = std::min(due, draft.offered_at + kScratchLife);
  }
  return due;
}

bool Drafts::tick() {
  const std::uint64_t before = version_;
  for (auto next = drafts_.begin(); next != drafts_.end();)
    next = follow(next->second) ? std::next(next) : drafts_.erase(next);
  return version_ != before;
}

}  // namespace ixfs
