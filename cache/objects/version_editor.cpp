#include "cache/objects/version_editor.h"

namespace ixfs {
namespace {

// A write further than this past the end goes to a patch, so that a hole is never stored, hashed or sent.
constexpr std::uint64_t kMaxGapBytes = 64 << 10;

// A file is rewritten whole once its spans hold three times what shows. So each changed byte costs at most
// half a byte of copying, and a file takes at most three times its size.
constexpr std::uint64_t kMaxStoredRatio = 3;
constexpr std::uint64_t kSlackBytes = 64 << 10;
constexpr std::size_t kRewriteFromSpans = 16;
constexpr std::size_t kRewriteFromExtents = 1 << 20;
constexpr std::uint64_t kCopyBytes = 1 << 20;

Failure passed_through() { return fail(ETXTBSY, "the file is open for reading as a write-once file"); }

}  // namespace

VersionEditor::Working& VersionEditor::working() {
  if (!working_) working_ = std::make_unique<Working>();
  return *working_;
}

const PatchMap& VersionEditor::patches() const {
  static const PatchMap kNone;
  return version_.spans.size() > 1 && working_->patches ? *working_->patches : kNone;
}

bool VersionEditor::knows_patches() const {
  return version_.spans.size() <= 1 || (working_ && working_->patches_read);
}

Status VersionEditor::read_patches() {
  if (knows_patches()) return {};
  Working& state = working();
  if (state.patches.use_count() != 1)
    state.patches = std::make_shared<PatchMap>(state.patches ? *state.patches : PatchMap());
  TRY(state.patches->catch_up(version_));
  state.patches_read = true;
  return {};
}

Result<std::size_t> VersionEditor::read(std::uint64_t offset, std::span<char> into) const {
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

std::vector<Extent> VersionEditor::extents(std::uint64_t from, std::uint64_t to) const {
  return patches().resolve(version_, from, std::min(to, version_.size));
}

Status VersionEditor::make_base() {
  if (!version_.spans.empty()) return {};
  ObjectRef base = TRY(objects_.create());
  version_.spans.push_back({std::move(base), 0, std::nullopt});
  working().base_open_from = 0;
  return {};
}

Status VersionEditor::write(std::uint64_t offset, std::string_view bytes, bool exposed) {
  if (offset < version_.size) ++version_.edits;
  TRY(read_patches());
  TRY(make_base());
  const std::uint64_t open_from = working().base_open_from;
  if (offset < open_from && open_from < offset + bytes.size()) {
    TRY(write_patch(offset, bytes.substr(0, open_from - offset)));
    bytes.remove_prefix(open_from - offset);
    offset = open_from;
  }
  const bool near = working_->draft || offset <= version_.spans.front().length + kMaxGapBytes;
  const bool fits_base = offset >= open_from && near && patches().exposes_base(offset, offset + bytes.size());
  TRY(fits_base ? write_base(offset, bytes, exposed) : write_patch(offset, bytes));
  version_.size = std::max(version_.size, offset + bytes.size());
  return {};
}

Status VersionEditor::write_base(std::uint64_t offset, std::string_view bytes, bool exposed) {
  Span& base = version_.spans.front();
  auto written = base.object->write(offset, bytes);
  if (working_->draft && offset < base.length) base.object->note_rewritten();
  if (written) {
    base.length = std::max(base.length, offset + bytes.size());
  } else if (!exposed && !base.object->truncate(base.length)) {
    // What a failed append left behind would show through the next gap, so add nothing more here.
    working_->base_open_from = kClosed;
    working_->draft = false;
  }
  return written;
}

Status VersionEditor::copy_in(const Version& source, const Extent& extent) {
  std::string buffer;
  for (std::uint64_t done = 0; done < extent.length; done += buffer.size()) {
    buffer.resize(std::min(kCopyBytes, extent.length - done));
    TRY(source.spans[extent.span].object->read(extent.offset_in_span + done, buffer));
    TRY(write(extent.offset + done, buffer, false));
  }
  return {};
}

// No bytes means a truncation at `offset`.
Status VersionEditor::write_patch(std::uint64_t offset, std::string_view bytes) {
  Working& state = *working_;
  if (state.passthrough) return passed_through();

  // Engines rewrite the same block many times between commits. Only its last bytes need keeping.
  const std::vector<Extent> there = patches().resolve(version_, offset, offset + bytes.size());
  if (offset < version_.size && there.size() == 1 && there.front().length == bytes.size() &&
      there.front().span > 0 && there.front().span + 1 == version_.spans.size() &&
      there.front().offset_in_span >= state.patch_open_from) {
    return version_.spans.back().object->write(there.front().offset_in_span, bytes);
  }

  if (state.patch_open_from == kClosed) {
    if (version_.spans.size() >= Version::kMaxSpans) return fail(ENOSPC, "no room to rewrite the file whole");
    ObjectRef patch = TRY(objects_.create());
    if (version_.spans.size() == 1) state.patches = std::make_shared<PatchMap>();
    version_.spans.push_back({std::move(patch), 0, std::nullopt});
    state.patch_open_from = 0;
    state.patches_read = true;
  }
  Span& patch = version_.spans.back();
  const std::string entry = PatchMap::entry(offset, bytes);
  TRY(patch.object->write(patch.length, entry));
  patch.length += entry.size();
  if (state.patches.use_count() > 1) state.patches = std::make_shared<PatchMap>(*state.patches);
  state.patches->appended(version_, offset, bytes.size());
  return {};
}

Status VersionEditor::truncate(std::uint64_t size, bool exposed) {
  TRY(cut_spans(size, exposed));
  if (size < version_.size) ++version_.edits;
  version_.size = size;
  return {};
}

Status VersionEditor::cut_spans(std::uint64_t size, bool exposed) {
  Working& state = working();
  if (size == version_.size && !exposed) return {};
  if (state.draft) {
    TRY(make_base());
    Span& base = version_.spans.front();
    TRY(base.object->truncate(size));
    base.object->note_rewritten();
    base.length = size;
    return {};
  }
  if (state.passthrough) return passed_through();
  if (size == 0) {
    version_.spans.clear();
    state = {};
    return {};
  }
  if (size > version_.size || version_.spans.empty()) return {};

  Span& base = version_.spans.front();
  if (version_.spans.size() == 1 && size >= base.length) return {};
  if (version_.spans.size() == 1 && size >= state.base_open_from) {
    TRY(base.object->truncate(size));
    base.length = size;
    return {};
  }
  TRY(read_patches());
  return write_patch(size, {});
}

const Version& VersionEditor::freeze() {
  if (working_) {
    working_->draft = false;
    if (working_->base_open_from != kClosed) working_->base_open_from = version_.spans.front().length;
    if (working_->patch_open_from != kClosed) working_->patch_open_from = version_.spans.back().length;
  }
  return version_;
}

void VersionEditor::replace(Version version) {
  version_ = std::move(version);
  if (!working_) return;
  working_->base_open_from = working_->patch_open_from = kClosed;
  working_->draft = working_->patches_read = false;
}

void VersionEditor::inherit(const VersionEditor& earlier) {
  if (earlier.working_ && earlier.working_->patches) working().patches = earlier.working_->patches;
}

Result<FlatFile> VersionEditor::measure() {
  if (working().draft) TRY(make_base());
  if (!version_.flat()) return FlatFile();
  const ObjectRef& base = version_.spans.front().object;
  FileRef file = TRY(base->file());
  const File::Stat stat = TRY(file->stat());
  if (stat.size < version_.size) return base->condemn("its file in the store is too short");
  return FlatFile{base, std::move(file), stat};
}

bool VersionEditor::begin_passthrough(const FlatFile& flat, bool exposed) {
  if (!version_.flat() || version_.spans.front().object != flat.object) return false;
  // The kernel reads to the end of the object, which after a crash may lie past the end of the file.
  if (flat.stat.size != version_.size && !exposed) return false;
  working().passthrough = true;
  if (!exposed) working_->last_seen = flat.stat;
  return true;
}

Result<bool> VersionEditor::catch_up_with_kernel() {
  Span& base = version_.spans.front();
  // A file's time is too coarse to prove that nothing was written.
  base.object->note_rewritten();
  const FileRef file = TRY(base.object->file());
  const File::Stat stat = TRY(file->stat());
  const bool written = std::exchange(working_->last_seen, stat) != stat;
  if (written && stat.size > 0 && stat.size <= version_.size) ++version_.edits;
  version_.size = base.length = stat.size;
  return written;
}

bool VersionEditor::wasteful() const {
  if (version_.spans.size() <= 1 || !knows_patches()) return false;
  const std::uint64_t stored = version_.stored_bytes();
  return stored >= working_->rewrite_from_bytes &&
         (stored > (kMaxStoredRatio * patches().live_bytes(version_)) + kSlackBytes ||
          version_.spans.size() > kRewriteFromSpans || patches().extents() > kRewriteFromExtents);
}

const Version& VersionEditor::close_spans() {
  working().base_open_from = working().patch_open_from = kClosed;
  return freeze();
}

void VersionEditor::adopt(const Version& source, VersionEditor&& rewritten) {
  const auto same = [](const Span& a, const Span& b) { return a.object == b.object && a.length == b.length; };
  const auto [left_over, later] = std::ranges::mismatch(source.spans, version_.spans, same);
  Spans spans = rewritten.version_.spans;
  if (left_over != source.spans.end() || (spans.empty() && later != version_.spans.end())) return;
  Working& state = working();
  if (later == version_.spans.end()) {
    state = std::move(rewritten.working());
  } else if (spans.size() > 1 || !state.patches_read || state.patches.use_count() > 1 ||
             !state.patches->rebase(source.spans.size())) {
    state.patches_read = false;
    state.patches.reset();
  }
  spans.insert(spans.end(), later, version_.spans.end());
  version_.spans = std::move(spans);
}

void VersionEditor::postpone_rewrite() {
  if (version_.spans.size() > 1) working().rewrite_from_bytes = version_.stored_bytes() * 3 / 2;
}

}  // namespace ixfs
