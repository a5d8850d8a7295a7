#include "cache/objects/draft_copy.h"

#include "cache/objects/version_editor.h"

namespace ixfs {
namespace {

constexpr std::uint64_t kHarmlessHoleBytes = 64 << 20;
constexpr std::uint64_t kPieceBytes = 8 << 20;

}  // namespace

bool mostly_holes(const Version& draft) {
  if (draft.size <= kHarmlessHoleBytes || !draft.flat()) return false;
  const Result<FileRef> file = draft.spans.front().object->file();
  const std::uint64_t little = std::min(draft.size / 2, draft.size - kHarmlessHoleBytes);
  if (!file || (*file)->allocated_bytes() >= little) return false;
  std::uint64_t data = 0;
  for (const auto& [from, to] : (*file)->data_runs(draft.size).value_or(File::Runs{{0, draft.size}}))
    data += to - from;
  return data < little;
}

bool needs_copy(const Content& content) {
  return content.exposed() || (content.draft() && mostly_holes(content.peek()));
}

Result<Version> copy_of_draft(ObjectStore& objects, const Version& draft,
                              const std::function<void()>& on_progress) {
  const FileRef file = TRY(draft.spans.front().object->file());
  const File::Runs runs =
      mostly_holes(draft) ? TRY(file->data_runs(draft.size)) : File::Runs{{0, draft.size}};
  VersionEditor copy(objects, {});
  for (const auto& [from, to] : runs) {
    for (std::uint64_t at = from; at < to; at += kPieceBytes) {
      TRY(copy.copy_in(draft, {at, std::min(kPieceBytes, to - at), 0, at}));
      on_progress();
    }
  }
  TRY(copy.truncate(draft.size, false));
  Version version = copy.freeze();
  version.edits = draft.edits;
  return version;
}

}  // namespace ixfs
