// What the filesystem's rules ask of the kernel. As it stands, it is no kernel at all, for use without a
// mount.
#pragma once

#include <functional>

#include "cache/kernel_cache.h"

namespace ixfs {

class Kernel : public KernelCache {
 public:
  [[nodiscard]] virtual bool has_passthrough() const { return false; }
  // Lets the kernel read and write the file directly. Returns an id for that, or 0.
  virtual int open_backing(File& /*file*/) { return 0; }
  virtual void close_backing(int /*id*/) {}

  // Calls `then` once the kernel has forgotten all that it was told to. It may be called at once or on
  // another thread, and must not take the store's mutex.
  virtual void after_invalidation(std::function<void()> then) { then(); }

  // Asks it to forget those of the files that nobody is using. With no mutex, and not from a request.
  virtual void let_go(const std::vector<InodeRef>& /*files*/) {}

  // How many it has sent.
  [[nodiscard]] virtual std::uint64_t requests() const { return 0; }

  // This request is about to wait for the disk, so another thread should take the next one.
  virtual void step_aside() {}
  // This close has had all its effects, so the next request may be read.
  virtual void give_up_turn() {}
};

}  // namespace ixfs
