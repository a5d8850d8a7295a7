#include "cache/commit/early_sync.h"

#include "cache/objects/draft_copy.h"

namespace ixfs {
namespace {

// From this size on, hashing takes long enough to be worth doing while the disk writes.
constexpr std::uint64_t kOverlapHashFromBytes = 256 << 10;

}  // namespace

EarlySync EarlySync::of_large(std::vector<Span> unpublished) {
  EarlySync files;
  files.unpublished_ = std::move(unpublished);
  files.has_lagging_ = true;
  return files;
}

void EarlySync::add(Content& content) {
  const Version version = content.peek();
  // A draft that is published as a copy is neither hashed nor sent.
  if (needs_copy(content)) return add(version);
  if (content.draft()) return add_to_hash(version);
  if (version.unsealed_bytes() >= kLargeChangeBytes) return add_to_hash(content.freeze());
  add(version);
  note_unpublished(version);
}

void EarlySync::add_to_hash(const Version& frozen) {
  for (const Span& span : frozen.spans) items_.push_back({span, span.unsealed_bytes() > 0});
  note_unpublished(frozen);
}

void EarlySync::note_unpublished(const Version& version) {
  for (const Span& span : version.spans) {
    const std::uint64_t unsealed = span.unsealed_bytes();
    if (unsealed > 0) unpublished_.push_back(span);
    unpublished_bytes_ += unsealed;
  }
}

void EarlySync::add(const Version& frozen) {
  for (const Span& span : frozen.spans) items_.push_back({span, false});
}

void EarlySync::add_unpublished_in(const Inode& index, bool only_synced) {
  for (const auto& [name, file] : index.folder->active_entries()) {
    const bool ready = only_synced ? file->state.synced() : file->state.finished();
    if (file->content && !file->state.immutable() && ready && traits_of(index, name).claimed)
      add(*file->content);
  }
}

void EarlySync::add(const std::vector<LargeFiles::LagRef>& lags) {
  for (const LargeFiles::LagRef& lag : lags) {
    add(*lag->file.lock()->content);
    // These may be sealed by now, but not sent.
    unpublished_.insert(unpublished_.end(), lag->staging.begin(), lag->staging.end());
    has_lagging_ = true;
  }
}

Status EarlySync::run(const std::function<void()>& on_progress) const {
  for (const auto& [span, to_hash] : items_) {
    if (to_hash) TRY(span.object->write_out(span.length, on_progress));
  }
  for (const auto& [span, to_hash] : items_) {
    if (items_.size() > 1 || (to_hash && span.length >= kOverlapHashFromBytes)) span.object->start_sync();
  }
  for (const auto& [span, to_hash] : items_) {
    if (to_hash) TRY(span.object->digest(span.length, on_progress));
    TRY(span.object->sync());
    on_progress();
  }
  return {};
}

}  // namespace ixfs
