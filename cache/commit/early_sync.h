// The slow part of saving files, done before a checkpoint so that other files' checkpoints need not wait for
// it. Files are added under the store's mutex, and `run` is called without it.
#pragma once

#include "cache/base/store_locks.h"
#include "cache/commit/large_files.h"

namespace ixfs {

class EarlySync {
 public:
  // A large change whose spans are only to be sent.
  static EarlySync of_large(std::vector<Span> unpublished);

  void add(Content& content);
  void add(const Version& frozen);
  // The same, and it is hashed and may be sent too.
  void add_to_hash(const Version& frozen);
  // The files that the index's next commit has yet to seal, and that nobody is still creating.
  void add_unpublished_in(const Inode& index, bool only_synced = false);
  void add(const std::vector<LargeFiles::LagRef>& lags);

  // What no replica can have been sent yet but as an offer.
  [[nodiscard]] const std::vector<Span>& unpublished() const { return unpublished_; }
  [[nodiscard]] bool large() const { return has_lagging_ || unpublished_bytes_ >= kLargeChangeBytes; }

  [[nodiscard]] Status run(const std::function<void()>& on_progress = [] {}) const WITHOUT_STORE_MUTEX;

 private:
  struct Item {
    Span span;
    bool to_hash;  // It is frozen, or a draft that the kernel cannot write, so hashing it now is not wasted.
  };

  void note_unpublished(const Version& version);

  std::vector<Item> items_;
  std::vector<Span> unpublished_;
  std::uint64_t unpublished_bytes_ = 0;
  bool has_lagging_ = false;
};

}  // namespace ixfs
