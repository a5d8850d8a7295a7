#include "replication/protocol/scout.h"

#include "cache/catalog/encoding.h"
#include "replication/protocol/roster.h"

namespace ixfs {

bool Scout::compose(wire::Message& message) {
  if (std::exchange(asked_, true)) return false;
  greet(*message.mutable_hello());
  message.mutable_hello()->set_scout(true);
  return true;
}

Status Scout::handle(const wire::Message& message) {
  if (!message.has_welcome()) return fail(EPROTO, "it spoke out of turn");
  if (TRY(decode_header(message.welcome().header())).volume == header().volume)
    node().bearings().take_from_scout(address_, get(message.welcome().roster()));
  return fail(ESHUTDOWN, "it has answered");
}

}  // namespace ixfs
