#include "replication/protocol/scout.h"

#include "cache/catalog/encoding.h"
#include "replication/protocol/roster.h"

namespace ixfs {

bool Scout::compose(wire::Message& message) {
  if (std::exchange(asked_, true)) return false;
  wire::Hello& hello = *message.mutable_hello();
  greet(hello);
  hello.set_scout(true);
  // An old primary may have no way to reach this one, and would go on for ever.
  if (store().role() == Role::primary) {
    hello.set_volume(raw(header().volume));
    put(*hello.mutable_primary(), node().bearings().state().seat.primary);
  }
  return true;
}

Status Scout::handle(const wire::Message& message) {
  if (!message.has_welcome()) return fail(EPROTO, "it spoke out of turn");
  if (TRY(decode_header(message.welcome().header())).volume == header().volume)
    node().bearings().take_from_scout(address_, get(message.welcome().roster()));
  return fail(ESHUTDOWN, "it has answered");
}

}  // namespace ixfs
