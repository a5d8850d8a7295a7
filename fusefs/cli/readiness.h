// Tells systemd when a mount is fit to be used, so that an engine's unit can start after it.
#pragma once

#include <thread>

#include "replication/node.h"

namespace ixfs {

// A primary is ready at once. A replica is when it shows what its source had as they met, or has made no
// progress for `patience`. The thread ends then, or when it is asked to.
std::jthread announce_readiness(Node& node, Duration patience);
void announce_stopping();

}  // namespace ixfs
