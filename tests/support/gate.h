// Holds up the next disk call of one kind until it is released, so that a test can force an order of events.
// It takes the disk's hook.
#pragma once

#include <future>

#include "support/memory_disk.h"

namespace ixfs::test {

class Gate {
 public:
  Gate(MemoryDisk& disk, Op op, std::string path_start) {
    disk.set_hook([op, state = state_, start = std::move(path_start)](const DiskCall& call) {
      if (!call.is(op, start) || state->taken.exchange(true)) return Fault::none;
      state->arrival.set_value();
      return state->verdict.get_future().get();
    });
  }
  Gate(const Gate&) = delete;
  Gate& operator=(const Gate&) = delete;
  ~Gate() { release(); }

  void await_arrival() { state_->arrival.get_future().wait(); }

  void release(Fault fault = Fault::none) {
    if (!std::exchange(released_, true)) state_->verdict.set_value(fault);
  }

 private:
  struct State {
    std::atomic<bool> taken = false;
    std::promise<void> arrival;
    std::promise<Fault> verdict;
  };

  std::shared_ptr<State> state_ = std::make_shared<State>();
  bool released_ = false;
};

}  // namespace ixfs::test
