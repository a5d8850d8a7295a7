#include "cache/objects/content.h"

namespace ixfs {

Content::Content(ObjectStore& objects, Version version)
    : objects_(objects), size_(version.size), version_(std::move(version)) {}

Content::Working& Content::working() {
  if (!working_) working_ = std::make_unique<Working>();
  return *working_;
}

void Content::make_draft() {
  const Lock lock(mutex_);
  working().draft = true;
}

bool Content::draft() const {
  const std::shared_lock lock(mutex_);
  return working_ && working_->draft;
}

const PatchMap& Content::patches() const {
  static const PatchMap kNone;
  return version_.spans.size() > 1 && working_->patches ? *working_->patches : kNone;
}

Status Content::read_patches() {
  Working& state = working();
  if (state.patches_read || version_.spans.size() <= 1) return {};
  if (state.patches.use_count() != 1)
    state.patches = std::make_shared<PatchMap>(state.patches ? *state.patches : PatchMap());
  TRY(state.patches->catch_up(version_));
  state.patches_read = true;
  return {};
}

Result<std::shared_lock<std::shared_mutex>> Content::lock_for_reading() {
  for (;;) {
    std::shared_lock shared(mutex_);
    if (version_.spans.size() <= 1 || (working_ && working_->patches_read)) return shared;
    shared.unlock();
    const Lock lock(mutex_);
    TRY(read_patches());
  }
}

Result<std::size_t> Content::read(std::uint64_t offset, std::span<char> into) {
  const auto lock = TRY(lock_for_reading());
  if (version_.damaged()) return fail(EIO, "the file is damaged");
  if (offset >= version_.size) return std::size_t{0};
  into = into.first(std::min<std::uint64_t>(into.size(), version_.size - offset));

  auto filled = into.begin();
  for (const Extent& extent : patches().resolve(version_, offset, offset + into.size())) {
    const std::span<char> part = into.subspan(extent.offset - offset, extent.length);
    std::fill(filled, part.begin(), 0);
    TRY(version_.spans[extent.span].object->read(extent.offset_in_span, part));
    filled = part.end();
  }
  std::fill(filled, into.end(), 0);
  return into.size();
}

Result<std::vector<Extent>> Content::extents(std::uint64_t from, std::uint64_t to) {
  const auto lock = TRY(lock_for_reading());
  return patches().resolve(version_, from, std::min(to, version_.size));
}

std::uint64_t Content::stored_bytes() const {
  const std::shared_lock lock(mutex_);
  return version_.stored_bytes();
}

bool Content::damaged() const {
  const std::shared_lock lock(mutex_);
  return version_.damaged();
}

Version Content::peek() const {
  const std::shared_lock lock(mutex_);
  return version_;
}

Version Content::freeze() {
  const Lock lock(mutex_);
  if (working_) {
    working_->draft = false;
    if (working_->base_open_from != kClosed) working_->base_open_from = version_.spans.front().length;
    if (working_->patch_open_from != kClosed) working_->patch_open_from = version_.spans.back().length;
  }
  return version_;
}

void Content::replace(Version version) {
  const Lock lock(mutex_);
  version_ = std::move(version);
  size_ = version_.size;
  exposures_ = 0;
  if (!working_) return;
  working_->base_open_from = working_->patch_open_from = kClosed;
  working_->draft = working_->patches_read = false;
}

void Content::inherit(const Content& earlier) {
  const std::shared_lock theirs(earlier.mutex_);
  if (earlier.working_ && earlier.working_->patches) working().patches = earlier.working_->patches;
}

Result<FileRef> Content::begin_passthrough() {
  const Lock lock(mutex_);
  if (working().draft) TRY(make_base());
  if (!version_.flat()) return FileRef();
  Object& base = *version_.spans.front().object;
  FileRef file = TRY(base.file());
  const File::Stat stat = TRY(file->stat());
  if (stat.size < version_.size) return base.condemn("its file in the store is too short");
  // The kernel reads to the end of the object, which after a crash may lie past the end of the file.
  if (stat.size > version_.size && !exposed()) return FileRef();
  working_->passthrough = true;
  if (!exposed()) working_->last_seen = stat;
  return file;
}

void Content::end_passthrough() {
  const Lock lock(mutex_);
  working().passthrough = false;
}

void Content::expose() { ++exposures_; }

void Content::conceal() {
  const Lock lock(mutex_);
  if (exposed()) --exposures_;
}

Result<bool> Content::refresh() {
  if (!exposed()) return false;
  const Lock lock(mutex_);
  if (!exposed()) return false;
  Span& base = version_.spans.front();
  // A file's time is too coarse to prove that nothing was written.
  base.object->note_rewritten();
  const FileRef file = TRY(base.object->file());
  const File::Stat stat = TRY(file->stat());
  size_ = version_.size = base.length = stat.size;
  return std::exchange(working_->last_seen, stat) != stat;
}

}  // namespace ixfs
