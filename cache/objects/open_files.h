// The descriptors of the objects that were used last. What a call returns it has dropped, so that the caller
// can close it with no mutex held. Not thread-safe.
#pragma once

#include <list>

#include "cache/base/containers.h"
#include "cache/base/ids.h"
#include "cache/disk/disk.h"

namespace ixfs {

class OpenFiles {
 public:
  // However many files the engines hold open.
  static constexpr std::size_t kMost = 256;

  [[nodiscard]] std::size_t size() const { return by_id_.size(); }

  // Null if it is not open. It stays.
  FileRef use(ObjectId id) {
    const auto found = by_id_.find(id);
    if (found == by_id_.end()) return nullptr;
    files_.splice(files_.begin(), files_, found->second);
    return found->second->second;
  }

  FileRef add(ObjectId id, FileRef file) {
    FileRef dropped = drop(id);
    if (size() >= kMost) dropped = drop(files_.back().first);
    by_id_[id] = files_.emplace(files_.begin(), id, std::move(file));
    return dropped;
  }

  FileRef drop(ObjectId id) {
    const auto entry = by_id_.extract(id);
    if (!entry) return nullptr;
    FileRef file = std::move(entry.mapped()->second);
    files_.erase(entry.mapped());
    return file;
  }

 private:
  using Files = std::list<std::pair<ObjectId, FileRef>>;

  Files files_;  // Most recently used first.
  absl::btree_map<ObjectId, Files::iterator> by_id_;
};

}  // namespace ixfs
