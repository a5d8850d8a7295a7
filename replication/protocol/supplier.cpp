#include "replication/protocol/supplier.h"

namespace ixfs {

Status Supplier::want(const wire::Want& want) {
  for (const wire::Want::Range& range : want.ranges()) {
    if (wanted_.size() >= kMaxTickets)
      return fail(EPROTO, "it asked for more than {} ranges at once", kMaxTickets);
    if (range.from() >= range.to()) return fail(EPROTO, "it asked for an empty range");
    wanted_.push_back({range.ticket(), get(range.object()), range.from(), range.to()});
  }
  return {};
}

Result<std::string> Supplier::read(const Range& range) {
  const ObjectRef object = objects_.find(range.object);
  // Part of what is asked for can be enough to repair a file that has grown since.
  const std::uint64_t to = object ? std::min(range.to, object->sealed().value_or(Seal{}).length) : 0;
  if (to <= range.from) return fail(ENOENT, "it is gone");
  if (object->damaged()) {
    const Damage damage = objects_.damage();
    const auto found = damage.find(range.object);
    return fail(EIO, "it is damaged there: {}", found != damage.end() ? found->second.cause : "");
  }
  std::string bytes(std::min<std::uint64_t>(kChunkBytes, to - range.from), '\0');
  if (const Status read = object->read(range.from, bytes); !read) return fail(EIO, "{}", read.error().text());
  return bytes;
}

bool Supplier::next(wire::Message& message) {
  if (wanted_.empty()) return false;
  Range& range = wanted_.front();
  Result<std::string> bytes = read(range);
  if (bytes) {
    wire::Chunk& chunk = *message.mutable_chunk();
    chunk.set_ticket(range.ticket);
    chunk.set_offset(range.from);
    range.from += bytes->size();
    chunk.set_bytes(*std::move(bytes));
    if (range.from < range.to) return true;
  } else {
    wire::Unavailable& unavailable = *message.mutable_unavailable();
    unavailable.set_ticket(range.ticket);
    unavailable.set_gone(bytes.error().code == ENOENT);
    unavailable.set_cause(bytes.error().text());
  }
  wanted_.pop_front();
  return true;
}

}  // namespace ixfs
