// The daemon's background work, on two threads: one keeps time for the store, and the other does what takes
// long, which is collecting, scrubbing and giving back memory.
#pragma once

#include <thread>

#include "replication/node.h"

namespace ixfs {

class Housekeeper {
 public:
  // A rate of 0 turns the background scrub off.
  Housekeeper(Node& node, std::uint64_t scrub_bytes_per_second)
      : node_(node), scrub_rate_(scrub_bytes_per_second) {}

  // `on_tick` is called on the timekeeping thread, and `chore` on the other for as long as it returns true.
  void start(const std::function<void()>& on_tick, const std::function<bool()>& chore);
  void stop();

  // Begins a pass at full speed. It has ended once as many are done as were requested.
  void request_scrub() { ++scrubs_requested_; }
  [[nodiscard]] std::uint64_t scrubs_requested() const { return scrubs_requested_; }
  [[nodiscard]] std::uint64_t scrubs_done() const { return scrubs_done_; }

 private:
  void sweep(const std::stop_token& stop, const std::function<bool()>& chore);
  void trim_heap();
  void scrub_in_background();
  void scrub_now(const std::stop_token& stop);
  void collect();
  void rest(const std::stop_token& stop, Duration duration);

  Node& node_;
  const std::uint64_t scrub_rate_;
  std::atomic<std::uint64_t> scrubs_requested_ = 0;
  std::atomic<std::uint64_t> scrubs_done_ = 0;

  // Only the sweeping thread uses these.
  std::optional<Instant> pass_began_;
  Instant next_pass_at_;
  Instant next_trim_at_;
  bool collecting_fails_ = false;

  std::mutex mutex_;
  std::condition_variable_any never_;
  std::vector<std::jthread> threads_;
};

}  // namespace ixfs
