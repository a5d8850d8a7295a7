// Steps a steward in real time.
#pragma once

#include <thread>

#include "replication/roles/steward.h"

namespace ixfs {

// On the caller's thread, until the node's first role is known. The transport must be running.
inline Status settle(Steward& steward) {
  while (!steward.settled()) {
    TRY(steward.step());
    if (!steward.settled()) std::this_thread::sleep_for(Steward::kStep / 10);
  }
  return {};
}

// From then on, until the thread is destroyed. A step that fails is in the node's health, and is tried again.
inline std::jthread keep_stepping(Steward& steward) {
  return std::jthread([&steward](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(Steward::kStep)) std::ignore = steward.step();
  });
}

}  // namespace ixfs
