// The kernel's share of the work: passthrough, and one change to a folder at a time. It caches nothing.
// Any thread.
#pragma once

#include <condition_variable>

#include "fusefs/rules/kernel.h"

namespace ixfs::test {

class FakeKernel final : public Kernel {
 public:
  // Has some inodes to itself for as long as it lives.
  class Turn {
   public:
    Turn(FakeKernel& kernel, std::vector<InodeRef> inodes) : kernel_(kernel), inodes_(std::move(inodes)) {
      std::erase(inodes_, nullptr);
      std::unique_lock lock(kernel_.mutex_);
      const auto taken = [&](const InodeRef& inode) { return kernel_.taken_.contains(inode.get()); };
      kernel_.turn_ended_.wait(lock, [&] { return std::ranges::none_of(inodes_, taken); });
      for (const InodeRef& inode : inodes_) kernel_.taken_.insert(inode.get());
    }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() {
      const std::scoped_lock lock(kernel_.mutex_);
      for (const InodeRef& inode : inodes_) kernel_.taken_.erase(inode.get());
      kernel_.turn_ended_.notify_all();
    }

   private:
    FakeKernel& kernel_;
    std::vector<InodeRef> inodes_;
  };

  explicit FakeKernel(bool passthrough) : passthrough_(passthrough) {}

  [[nodiscard]] bool has_passthrough() const override { return passthrough_; }

  // The file must be one of a MemoryDisk's.
  int open_backing(File& file) override {
    const std::scoped_lock lock(mutex_);
    backings_[++last_backing_] = dynamic_cast<std::enable_shared_from_this<File>&>(file).shared_from_this();
    return last_backing_;
  }

  void close_backing(int id) override {
    const std::scoped_lock lock(mutex_);
    backings_.erase(id);
  }

  FileRef backing(int id) {
    const std::scoped_lock lock(mutex_);
    return backings_.at(id);
  }

 private:
  const bool passthrough_;
  std::mutex mutex_;
  std::condition_variable turn_ended_;
  std::set<const Inode*> taken_;
  std::map<int, FileRef> backings_;
  int last_backing_ = 0;
};

}  // namespace ixfs::test
