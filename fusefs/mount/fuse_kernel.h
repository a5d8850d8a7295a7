// The real kernel behind a mount: its passthrough, and the thread that makes it forget.
// Forgetting has a thread of its own because it waits for locks that requests hold until we answer them.
// That thread can use no descriptor but the mount's and standard error.
#pragma once

#include <deque>

#include "cache/base/mutex.h"
#include "fusefs/mount/nodes.h"
#include "fusefs/mount/workers.h"
#include "fusefs/rules/kernel.h"

namespace ixfs {

class FuseKernel final : public Kernel {
 public:
  FuseKernel(Nodes& nodes, Workers& workers) : nodes_(nodes), workers_(workers) {}

  // `probe` is any file in the store, or null if passthrough was not agreed on.
  void start(fuse_session* session, File* probe);
  // Call while the workers still run, since it may be waiting for one of them.
  void stop();
  // Whether it has yet to be told to forget something.
  bool is_behind();

  [[nodiscard]] bool has_passthrough() const override { return passthrough_; }
  int open_backing(File& file) override;
  void close_backing(int id) override;

  void invalidate_name(const Inode& folder, const std::string& name) override;
  void invalidate_attributes(const Inode& inode) override;
  void invalidate_bytes(const Inode& inode) override;
  void after_invalidation(std::function<void()> then) override;
  void let_go(const std::vector<InodeRef>& files) override;

  [[nodiscard]] std::uint64_t requests() const override { return workers_.requests(); }
  void step_aside() override { workers_.step_aside(); }
  void give_up_turn() override { workers_.give_up_turn(); }

 private:
  void invalidate_inode(const Inode& inode, off_t from);
  void enqueue(std::function<void()> task);
  void run();

  Nodes& nodes_;
  Workers& workers_;
  fuse_session* session_ = nullptr;
  bool passthrough_ = false;

  Mutex mutex_;
  std::condition_variable has_work_;
  std::deque<std::function<void()>> tasks_ ABSL_GUARDED_BY(mutex_);  // The first is the one being done.
  bool running_ ABSL_GUARDED_BY(mutex_) = false;
  std::jthread thread_;
};

}  // namespace ixfs
