// The files that an index's next commit is likely to hold, so that they can be sent ahead of it: a large one
// while it is still being written, and any other once it is fsynced. Guarded by the store's mutex.
#pragma once

#include "cache/catalog/state.h"
#include "cache/tree/tree.h"

namespace ixfs {

class Drafts {
 public:
  // Above what Lucene flushes at once, which it writes as separate files and then repacks.
  static constexpr std::uint64_t kLargeBytes = 16 << 20;
  static constexpr std::size_t kMaxFiles = 1024;

  // It promises nothing: the bytes may yet change, and are verified when a commit names them.
  struct Offer {
    std::uint64_t length = 0;
    bool synced = false;

    bool operator==(const Offer&) const = default;
  };

  using Offers = std::map<ObjectId, Offer>;

  Drafts(Tree& tree, const State& published, Clock& clock)
      : tree_(tree), published_(published), clock_(clock) {}

  // A write-once file of an index has been created.
  void watch(const InodeRef& file);
  // The index's other small files that are finished. Its engine has begun to fsync, and will come to them
  // next.
  [[nodiscard]] static std::vector<InodeRef> next_to_be_synced(const Inode& index);
  // Each of these is true if the offers have changed.
  bool note_synced(const InodeRef& file);
  bool tick();
  // Nothing tells us when the kernel writes to a draft, so one that may be growing is looked at often.
  [[nodiscard]] Instant next_look() const;

  [[nodiscard]] const Offers& offers() const { return offers_; }
  [[nodiscard]] std::uint64_t version() const { return version_; }

 private:
  struct Draft {
    std::weak_ptr<Inode> file;
    std::optional<ObjectId> object{};  // Once it is offered.
    Instant offered_at{};
    bool looked_at = false;  // Most are closed before the second look, so the first asks the disk nothing.
  };

  void offer(Draft& draft, const Version& version, bool synced);
  // False once there is no more to watch.
  bool follow(Draft& draft);

  Tree& tree_;
  const State& published_;
  Clock& clock_;
  Mutex between_stripes_;  // For `watch`, for which a stripe is enough.
  absl::btree_map<InodeNumber, Draft> drafts_;
  Offers offers_;
  std::uint64_t version_ = 0;
  std::uint64_t bytes_used_ = 0;
  std::uint64_t bytes_wasted_ = 0;
};

}  // namespace ixfs
