// The open files, by inode. A handle stays at its address until it is removed. Guarded by the store's mutex.
#pragma once

#include <list>

#include "fusefs/rules/handle.h"

namespace ixfs {

class Handles {
 public:
  // Gives the handle its id.
  Handle& add(Handle handle) {
    handle.id = HandleId{++last_id_};
    return resume(std::move(handle));
  }

  // For a daemon that takes over from another: the first has it give out higher ids, and the second keeps the
  // handle's own.
  void count_from(std::uint64_t id) { last_id_ = id; }
  Handle& resume(Handle handle) {
    const MutexLock lock(between_stripes_);
    std::list<Handle>& of_file = by_file_[handle.inode.get()];
    return of_file.emplace_back(std::move(handle));
  }

  void remove(const Handle& handle) {
    const MutexLock lock(between_stripes_);
    const auto of_file = by_file_.find(handle.inode.get());
    of_file->second.erase(std::ranges::find(of_file->second, handle.id, &Handle::id));
    if (of_file->second.empty()) by_file_.erase(of_file);
  }

  // From now on, the file's handles can write only for as long as that session can.
  void bind_to(const Inode& file, const SessionRef& session) {
    const auto found = by_file_.find(&file);
    if (found == by_file_.end()) return;
    for (Handle& handle : found->second) handle.session = session;
  }

  // Null if the file is not open.
  [[nodiscard]] const Handle* oldest_of(const Inode& file) const {
    const MutexLock lock(between_stripes_);
    const auto found = by_file_.find(&file);
    return found != by_file_.end() ? &found->second.front() : nullptr;
  }

  [[nodiscard]] std::vector<const Handle*> all() const {
    std::vector<const Handle*> handles;
    for (const auto& [file, of_file] : by_file_) {
      for (const Handle& handle : of_file) handles.push_back(&handle);
    }
    return handles;
  }

  [[nodiscard]] std::vector<InodeRef> files() const {
    std::vector<InodeRef> files;
    files.reserve(by_file_.size());
    for (const auto& [file, of_file] : by_file_) files.push_back(of_file.front().inode);
    return files;
  }

 private:
  mutable Mutex between_stripes_;  // For `add`, `remove` and `oldest_of`, for which a stripe is enough.
  absl::flat_hash_map<const Inode*, std::list<Handle>> by_file_;
  std::atomic<std::uint64_t> last_id_ = 0;
};

}  // namespace ixfs
