// The bytes of one regular file, as they are now. Freezing them gives a version that later writes leave
// alone. Any thread: this class does the locking, and a VersionEditor the layout.
#pragma once

#include <functional>

#include "cache/base/mutex.h"
#include "cache/objects/rewrite.h"

namespace ixfs {

class Content {
 public:
  // A larger file is rewritten in the background, and a smaller one by the change that makes it wasteful.
  static constexpr std::uint64_t kRewrittenAtOnceBytes = 4 << 20;

  Content(ObjectStore& objects, Version version);

  // Until it is first frozen, a draft is one object changed in place, which the kernel may write directly.
  void make_draft();
  // The same, for the bytes of a draft that an earlier daemon had.
  void resume_draft();
  [[nodiscard]] bool draft() const { return draft_; }

  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] std::uint64_t stored_bytes() const { return peek().stored_bytes(); }
  [[nodiscard]] bool damaged() const { return peek().damaged(); }
  Result<std::size_t> read(std::uint64_t offset, std::span<char> into);
  // Now and then a change has a small file rewritten, or waits for one that does. It says so first.
  using BeforeLongWait = std::function<void()>;
  Status write(std::uint64_t offset, std::string_view bytes, const BeforeLongWait& warn = [] {});
  Status truncate(std::uint64_t size, const BeforeLongWait& warn = [] {});
  // Rewrites the file whole, which drops the bytes that patches have replaced. It only logs a failure.
  void compact_now();

  // The runs of [from, to) that are not holes.
  Result<std::vector<Extent>> extents(std::uint64_t from, std::uint64_t to);

  // The current version, with no checksums and no promise that it will last.
  [[nodiscard]] Version peek() const;
  // The current version, which from now on stays as it is. Not for exposed content. It waits for a change
  // that is under way, unless that is an append, which can alter none of the version.
  Version freeze();
  // Shows another version, on a replica.
  void replace(Version version);
  // The same, for a copy of `source`. False if there has been a write since that version.
  bool replace_if_unchanged(const Version& source, Version copy);
  // Spares this content from reading the patches that an earlier version of the file has read.
  void inherit(const Content& earlier);

  // Two contents may share objects, if only one of them adds to those. `mirror` shows what the other holds
  // now, and leaves it that right. `swap` exchanges the bytes and the right.
  void mirror(Content& other);
  void swap(Content& other);
  // Runs `work` while no write or truncation can come.
  Status without_changes(const std::function<Status()>& work);

  // The one file that holds these bytes, which is null if there is none. A new draft gets its object here.
  Result<FlatFile> measure();
  // True if that file holds exactly these bytes, so that the kernel can use it directly. Until
  // `end_passthrough`, a change that would need a patch is then refused.
  bool begin_passthrough(const FlatFile& flat);
  void end_passthrough();

  // While a draft is exposed, the kernel writes it without telling us.
  void expose();
  void conceal();
  [[nodiscard]] bool exposed() const { return exposures_ > 0; }
  // Catches up with the kernel's writes. True if there were any.
  Result<bool> refresh();

 private:
  // Returns what `use` makes of the editor, once that has read its patches.
  template <typename T>
  Result<T> reading(const std::function<Result<T>(const VersionEditor&)>& use);
  Status change(const BeforeLongWait& warn, const std::function<Status(VersionEditor&)>& make);
  Status append(VersionEditor& editor, std::uint64_t offset, std::string_view bytes);
  void note_edited() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void rewrite_now() ABSL_EXCLUSIVE_LOCKS_REQUIRED(changing_);
  std::shared_ptr<Rewrite> begin_rewrite(const Version& source) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void end_rewrite(Rewrite& rewrite) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // The editor's state after its last change, so that looking at a file never waits for a write to it.
  mutable SmallMutex glancing_;  // Taken last.
  Version version_ ABSL_GUARDED_BY(glancing_);
  std::atomic<std::uint64_t> size_;
  std::atomic<bool> draft_ = false;

  bool appending_ ABSL_GUARDED_BY(glancing_) = false;
  bool frozen_meanwhile_ ABSL_GUARDED_BY(glancing_) = false;  // So the append must tell the editor.
  std::atomic<std::uint32_t> exposures_ = 0;
  SmallMutex changing_;  // Held across a whole change, compaction included. Taken first.
  mutable SharedMutex mutex_;
  VersionEditor editor_ ABSL_GUARDED_BY(mutex_);
  // Under way in the background, or waiting for the next change, which takes its copy.
  std::shared_ptr<Rewrite> rewrite_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace ixfs
