// The bytes of one regular file, as they are now. Freezing them gives a version that later writes leave
// alone: an append extends the base object, and an overwrite goes to a patch. Any thread.
#pragma once

#include <functional>
#include <shared_mutex>

#include "cache/objects/object_store.h"
#include "cache/objects/patch_map.h"

namespace ixfs {

class Content {
 public:
  Content(ObjectStore& objects, Version version);

  // Until it is first frozen, a draft is one object changed in place, which the kernel may write directly.
  void make_draft();
  [[nodiscard]] bool draft() const;

  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] std::uint64_t stored_bytes() const;
  [[nodiscard]] bool damaged() const;
  Result<std::size_t> read(std::uint64_t offset, std::span<char> into);
  // Now and then a change has the whole file rewritten, or waits for one that does. It says so first.
  using BeforeLongWait = std::function<void()>;
  Status write(std::uint64_t offset, std::string_view bytes, const BeforeLongWait& warn = [] {});
  Status truncate(std::uint64_t size, const BeforeLongWait& warn = [] {});
  // Rewrites the file whole, which drops the bytes that patches have replaced. It only logs a failure.
  void compact_now();
  // The runs of [from, to) that are not holes.
  Result<std::vector<Extent>> extents(std::uint64_t from, std::uint64_t to);

  // The current version, with no checksums and no promise that it will last.
  [[nodiscard]] Version peek() const;
  // The current version, which from now on stays as it is. Not for exposed content.
  Version freeze();
  // Shows another version, on a replica.
  void replace(Version version);
  // Spares this content from reading the patches that an earlier version of the file has read.
  void inherit(const Content& earlier);

  // The file that holds exactly these bytes, for the kernel to use directly; null if there is none.
  // Until `end_passthrough`, a change that would need a patch is refused.
  Result<FileRef> begin_passthrough();
  void end_passthrough();

  // While a draft is exposed, the kernel writes it without telling us.
  void expose();
  void conceal();
  [[nodiscard]] bool exposed() const { return exposures_ > 0; }
  // Catches up with the kernel's writes. True if there were any.
  Result<bool> refresh();

 private:
  static constexpr std::uint64_t kClosed = std::numeric_limits<std::uint64_t>::max();

  // What a content needs only once it is changed, patched or passed through.
  struct Working {
    // Where writes may begin in the base and in the last patch. Only the run that made an object adds to it.
    std::uint64_t base_open_from = kClosed;
    std::uint64_t patch_open_from = kClosed;
    std::uint64_t compact_from_bytes = 0;
    bool draft = false;
    bool passthrough = false;
    File::Stat last_seen;
    std::shared_ptr<PatchMap> patches;  // Copied before a change if another content shares it.
    bool patches_read = false;
  };

  using Lock = std::unique_lock<std::shared_mutex>;

  Working& working();
  Result<std::shared_lock<std::shared_mutex>> lock_for_reading();
  [[nodiscard]] const PatchMap& patches() const;
  Status read_patches();
  Status make_base();
  Status write_locked(std::uint64_t offset, std::string_view bytes);
  Status write_base(std::uint64_t offset, std::string_view bytes);
  Status write_patch(std::uint64_t offset, std::string_view bytes);
  Status truncate_locked(std::uint64_t size);
  Status change(const BeforeLongWait& warn, const std::function<Status()>& make);
  void compact_if_wasteful(const BeforeLongWait& warn);
  void try_compacting();
  Status compact();

  ObjectStore& objects_;
  std::atomic<std::uint64_t> size_;
  std::atomic<std::uint32_t> exposures_ = 0;

  std::mutex changing_;  // Held across a whole change, compaction included. Taken first.
  mutable std::shared_mutex mutex_;
  Version version_;
  std::unique_ptr<Working> working_;
};

}  // namespace ixfs
