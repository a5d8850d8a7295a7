#include "fusefs/commits/wal_image.h"

#include <algorithm>

namespace ixfs {
namespace {

constexpr std::uint64_t kComparedBytes = 4096;

}  // namespace

// The image gets the right to add to the database's objects, since it is what replicas have.
WalImage::WalImage(ObjectStore& objects, InodeRef database, InodeRef wal)
    : database_(std::move(database)),
      wal_(std::move(wal)),
      wal_name_(wal_->parent()->shared_from_this(), wal_->links.front().name),
      image_(objects, {}) {
  Content& content = *database_->content;
  std::ignore = content.without_changes([&]() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    image_.mirror(content);
    image_.swap(content);
    note_equal();
    return Status();
  });
  version_ = common_;
}

Version WalImage::version() const {
  const MutexLock lock(glancing_);
  return version_;
}

Status WalImage::follow(std::uint64_t offset, std::uint64_t end) {
  const MutexLock lock(mutex_);
  if (finished_) return {};
  written_ = offset == 0 || offset == end ? end : std::max(written_, end);
  // The log begins again, or SQLite does not count a transaction that the image has.
  if (!cursor_ || offset < cursor_->offset) return replay(end);
  if (offset == end) return {};
  const std::uint64_t frame = cursor_->start_of_frame_at(end - 1);
  if (frame + cursor_->frame_bytes() > written_ || !TRY(claims_commit(*wal_->content, frame))) return {};
  return advance(*cursor_, end);
}

Status WalImage::recover() {
  const MutexLock lock(mutex_);
  if (finished_) return {};
  written_ = wal_->content->size();
  return cursor_ ? advance(*cursor_, written_) : replay(written_);
}

Status WalImage::take_back(Content* wal_index) {
  const MutexLock lock(mutex_);
  if (finished_ || !cursor_ || last_commit_from_ == cursor_->offset) return {};
  if (wal_index != nullptr && frames_in_wal_index(*wal_index) != cursor_->frames_before(last_commit_from_))
    return {};
  return replay(last_commit_from_);
}

Status WalImage::finish() {
  const MutexLock lock(mutex_);
  if (finished_) return {};
  cursor_.reset();
  return database_->content->without_changes([&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) -> Status {
    TRY(match_database());
    TRY(freeze());
    database_->content->swap(image_);
    finished_ = true;
    return {};
  });
}

// Whatever SQLite has copied so far, the database with the log's transactions on top is the truth.
Status WalImage::replay(std::uint64_t limit) {
  cursor_.reset();
  const std::optional<WalCursor> start = TRY(read_wal_header(*wal_->content));
  TRY(database_->content->without_changes([&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) -> Status {
    TRY(match_database());
    // This frees what SQLite's checkpoints have written.
    database_->content->mirror(image_);
    note_equal();
    return {};
  }));
  if (start) TRY(advance(*start, limit));
  if (cursor_) last_commit_from_ = cursor_->offset;
  return freeze();
}

Status WalImage::advance(WalCursor from, std::uint64_t limit) {
  cursor_.reset();
  const WalCommits commits = TRY(read_wal_commits(*wal_->content, from, limit));
  if (commits.end.offset != from.offset) {
    for (const auto& [page, bytes] : commits.pages) {
      changed_[page] = from.page_bytes;
      TRY(copy(*wal_->content, bytes, page, from.page_bytes));
    }
    TRY(resize(commits.database_bytes));
    TRY(freeze());
    last_commit_from_ = from.offset;
  }
  cursor_ = commits.end;
  return {};
}

// It compares all that has changed in either, so they end up equal whoever wrote the database.
Status WalImage::match_database() {
  Content& database = *database_->content;
  const Version now = database.peek();
  TRY(resize(now.size));
  for (const Extent& extent : TRY(database.extents(0, now.size))) {
    if (std::ranges::count(common_.spans, now.spans[extent.span].object, &Span::object) == 0)
      changed_[extent.offset] = std::max(changed_[extent.offset], extent.length);
  }
  changed_[smallest_size_] = now.size;
  for (const auto& [offset, length] : changed_) {
    const std::uint64_t end = std::min(offset + length, now.size);
    for (std::uint64_t at = offset; at < end; at += kComparedBytes)
      TRY(copy(database, at, at, std::min(kComparedBytes, end - at)));
    if (offset == smallest_size_) break;
  }
  return {};
}

// Bytes that are there already are not written, and so not sent.
Status WalImage::copy(Content& from, std::uint64_t source, std::uint64_t target, std::uint64_t length) {
  std::string bytes(length, '\0');
  std::string before(length, '\0');
  TRY(from.read(source, bytes));
  if (TRY(image_.read(target, before)) == length && before == bytes) return {};
  return image_.write(target, bytes);
}

Status WalImage::resize(std::uint64_t size) {
  smallest_size_ = std::min(smallest_size_, size);
  return size == image_.size() ? Status() : image_.truncate(size);
}

Status WalImage::freeze() {
  Version frozen = image_.freeze();
  // So that no checkpoint, and with it no other index, has to wait for a large transaction.
  for (const Span& span : frozen.spans) TRY(span.object->write_out(span.length, [] {}));
  const MutexLock lock(glancing_);
  std::swap(version_, frozen);
  return {};
}

void WalImage::note_equal() {
  common_ = database_->content->peek();
  changed_.clear();
  smallest_size_ = common_.size;
}

}  // namespace ixfs
