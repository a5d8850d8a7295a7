#include "cache/objects/content.h"

#include "cache/base/log.h"

namespace ixfs {

Content::Content(ObjectStore& objects, Version version)
    : version_(version), size_(version.size), editor_(objects, std::move(version)) {}

void Content::note_edited() {
  Version dropped_after_unlock = editor_.version();
  const MutexLock lock(glancing_);
  std::swap(version_, dropped_after_unlock);
  size_ = version_.size;
  draft_ = editor_.draft();
}

void Content::make_draft() {
  const MutexLock lock(mutex_);
  editor_.make_draft();
  note_edited();
}

void Content::resume_draft() {
  const MutexLock lock(mutex_);
  editor_.resume_draft();
  note_edited();
}

template <typename T>
Result<T> Content::reading(const std::function<Result<T>(const VersionEditor&)>& use) {
  if (const ReaderLock lock(mutex_); editor_.knows_patches()) return use(editor_);
  const MutexLock lock(mutex_);
  TRY(editor_.read_patches());
  return use(editor_);
}

Result<std::size_t> Content::read(std::uint64_t offset, std::span<char> into) {
  return reading<std::size_t>([&](const VersionEditor& editor) { return editor.read(offset, into); });
}

Result<std::vector<Extent>> Content::extents(std::uint64_t from, std::uint64_t to) {
  return reading<std::vector<Extent>>([&](const VersionEditor& editor) { return editor.extents(from, to); });
}

Status Content::change(const BeforeLongWait& warn, const std::function<Status(VersionEditor&)>& make) {
  const MutexLock changing(changing_, warn);
  {
    const MutexLock lock(mutex_);
    const absl::Cleanup note = [this]() ABSL_NO_THREAD_SAFETY_ANALYSIS { note_edited(); };
    if (rewrite_ && rewrite_->ended()) end_rewrite(*std::exchange(rewrite_, nullptr));
    if (!editor_.knows_patches()) warn();
    TRY(make(editor_));
    if (rewrite_ || !editor_.wasteful()) return {};
    if (editor_.version().size > kRewrittenAtOnceBytes) {
      editor_.objects().add_chore([weak = std::weak_ptr(rewrite_ = begin_rewrite(editor_.close_spans()))] {
        const std::shared_ptr<Rewrite> rewrite = weak.lock();
        return rewrite && rewrite->step();
      });
      return {};
    }
  }
  warn();
  rewrite_now();
  return {};
}

Status Content::write(std::uint64_t offset, std::string_view bytes, const BeforeLongWait& warn) {
  if (offset + bytes.size() > Version::kMaxSize) return fail(EFBIG);
  if (bytes.empty()) return {};
  return change(warn, [&](VersionEditor& editor) {
    const bool appends = offset >= editor.version().size && !editor.draft();
    return appends ? append(editor, offset, bytes) : editor.write(offset, bytes, exposed());
  });
}

// The kernel may throttle a write for long, and a checkpoint freezes files while it has the store's mutex.
Status Content::append(VersionEditor& editor, std::uint64_t offset, std::string_view bytes) {
  {
    const MutexLock lock(glancing_);
    appending_ = true;
  }
  const absl::Cleanup end = [&] {
    const MutexLock lock(glancing_);
    appending_ = false;
    if (std::exchange(frozen_meanwhile_, false)) editor.freeze();
  };
  return editor.write(offset, bytes, exposed());
}

Status Content::truncate(std::uint64_t size, const BeforeLongWait& warn) {
  if (size > Version::kMaxSize) return fail(EFBIG);
  return change(warn, [&](VersionEditor& editor) { return editor.truncate(size, exposed()); });
}

void Content::compact_now() {
  const MutexLock changing(changing_);
  rewrite_now();
}

// Readers and checkpoints go on meanwhile; `changing_` keeps writers out.
void Content::rewrite_now() {
  MutexLock lock(mutex_);
  if (!editor_.read_patches()) return;
  rewrite_.reset();
  const std::shared_ptr<Rewrite> rewrite = begin_rewrite(editor_.freeze());
  lock.unlocked([&] {
    while (rewrite->step()) {
    }
  });
  end_rewrite(*rewrite);
  note_edited();
}

std::shared_ptr<Rewrite> Content::begin_rewrite(const Version& source) {
  return std::make_shared<Rewrite>(editor_.objects(), source, editor_.extents(0, source.size));
}

void Content::end_rewrite(Rewrite& rewrite) {
  if (rewrite.outcome()) {
    const bool fragmented = rewrite.copy().version().spans.size() > 1;
    editor_.adopt(rewrite.source(), std::move(rewrite.copy()));
    if (!fragmented) return;
  } else {
    log::warning("a patched file stays larger than it need be: {}", rewrite.outcome().error().text());
  }
  editor_.postpone_rewrite();
}

Version Content::peek() const {
  const MutexLock lock(glancing_);
  return version_;
}

Version Content::freeze() {
  if (const MutexLock lock(glancing_); appending_) {
    frozen_meanwhile_ = true;
    return version_;
  }
  const MutexLock lock(mutex_);
  Version frozen = editor_.freeze();
  note_edited();
  return frozen;
}

void Content::replace(Version version) {
  const MutexLock lock(mutex_);
  exposures_ = 0;
  rewrite_.reset();
  editor_.replace(std::move(version));
  note_edited();
}

bool Content::replace_if_unchanged(const Version& source, Version copy) {
  const MutexLock lock(mutex_);
  if (!editor_.version().unchanged_since(source)) return false;
  editor_.replace(std::move(copy));
  note_edited();
  return true;
}

// Nobody else knows of this content yet, so it needs no lock.
void Content::inherit(const Content& earlier) ABSL_NO_THREAD_SAFETY_ANALYSIS {
  const ReaderLock theirs(earlier.mutex_);
  editor_.inherit(earlier.editor_);
}

void Content::mirror(Content& other) ABSL_NO_THREAD_SAFETY_ANALYSIS {
  const std::scoped_lock both(mutex_, other.mutex_);
  rewrite_.reset();
  editor_.replace(other.editor_.freeze());
  editor_.inherit(other.editor_);
  note_edited();
}

void Content::swap(Content& other) ABSL_NO_THREAD_SAFETY_ANALYSIS {
  const std::scoped_lock both(mutex_, other.mutex_);
  editor_.swap(other.editor_);
  rewrite_.swap(other.rewrite_);
  note_edited();
  other.note_edited();
}

Status Content::without_changes(const std::function<Status()>& work) {
  const MutexLock changing(changing_);
  return work();
}

Result<FlatFile> Content::measure() {
  const MutexLock lock(mutex_);
  Result<FlatFile> flat = editor_.measure();
  note_edited();
  return flat;
}

bool Content::begin_passthrough(const FlatFile& flat) {
  const MutexLock lock(mutex_);
  return editor_.begin_passthrough(flat, exposed());
}

void Content::end_passthrough() {
  const MutexLock lock(mutex_);
  editor_.end_passthrough();
}

void Content::expose() { ++exposures_; }

void Content::conceal() {
  const MutexLock lock(mutex_);
  if (exposed()) --exposures_;
}

Result<bool> Content::refresh() {
  if (!exposed()) return false;
  const MutexLock lock(mutex_);
  if (!exposed()) return false;
  const bool written = TRY(editor_.catch_up_with_kernel());
  note_edited();
  return written;
}

}  // namespace ixfs
