// The filesystem's rules, callable without a mount. docs/semantics.md states them.
#pragma once

#include "fusefs/rules/metadata.h"

namespace ixfs {

struct Filesystem {
  Filesystem(Store& store, Processes& processes, Kernel& kernel, Acknowledger& acknowledger)
      : volume(store, processes, kernel, acknowledger) {
    store.set_kernel(&kernel);
    store.listen(this, [this] { locks.follow_tenure(); });
  }
  Filesystem(const Filesystem&) = delete;
  Filesystem& operator=(const Filesystem&) = delete;
  ~Filesystem() {
    volume.store.listen(this, nullptr);
    volume.store.set_kernel(nullptr);
  }

  [[nodiscard]] const InodeRef& root() const { return volume.tree.root(); }

  // Does what has come due. Call it several times a second.
  void tick() {
    locks.tick();
    const Store::Lock lock = volume.store.lock();
    volume.snapshots.expire(volume.store.clock().now());
    volume.late_deletes.tick();
  }

  // Takes one step of a round of Dormancy. False if none is due.
  bool put_some_to_sleep() {
    Store::Lock lock = volume.store.lock();
    const std::optional<std::vector<InodeRef>> held = volume.store.put_some_to_sleep();
    lock.unlock();
    if (held) volume.kernel.let_go(*held);
    return held.has_value();
  }

  Volume volume;
  Names names{volume};
  Locks locks{volume};
  Files files{volume, names, locks};
  Metadata metadata{volume, files};
};

}  // namespace ixfs
