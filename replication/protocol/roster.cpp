#include "replication/protocol/roster.h"

#include "replication/transport/address.h"

namespace ixfs {
namespace {

using WirePeers = google::protobuf::RepeatedPtrField<wire::Listener>;

constexpr std::size_t kMaxAddressBytes = 300;

void put(WirePeers& to, const Peers& peers) {
  for (const auto& [id, address] : peers) {
    wire::Listener& peer = *to.Add();
    peer.set_id(raw(id));
    peer.set_address(address);
  }
}

Peers get(const WirePeers& from) {
  Peers peers;
  for (const wire::Listener& peer : from) {
    if (peers.size() <= kMaxPeers) peers[NodeId{peer.id()}] = peer_address(peer.address());
  }
  return peers;
}

}  // namespace

std::string peer_address(std::string_view bytes) {
  return bytes.size() <= kMaxAddressBytes && Address::parse(bytes) ? std::string(bytes) : std::string();
}

void put(wire::KnownPrimary& to, const KnownPrimary& primary) {
  to.set_epoch(primary.epoch);
  to.set_id(raw(primary.id));
  to.set_address(primary.address);
  to.set_after_sequence(primary.after_sequence);
}

// An epoch with no room to count on is not one that any run of promotions could reach.
KnownPrimary get(const wire::KnownPrimary& from) {
  if (from.epoch() > std::numeric_limits<std::int64_t>::max()) return {};
  return {from.epoch(), NodeId{from.id()}, peer_address(from.address()), from.after_sequence()};
}

void put(wire::Roster& to, const Roster& roster) {
  to.set_id(raw(roster.id));
  to.set_leads(roster.leads);
  put(*to.mutable_primary(), roster.primary);
  put(*to.mutable_peers(), roster.peers);
  to.set_ack(roster.ack);
  to.set_in_sync(roster.in_sync);
  to.set_hops(roster.hops);
}

Roster get(const wire::Roster& from) {
  return {NodeId{from.id()},
          from.leads(),
          get(from.primary()),
          get(from.peers()),
          from.ack(),
          from.in_sync(),
          std::min(from.hops(), Roster::kNoWay)};
}

std::string encode(const Seat& seat) {
  wire::Seat to;
  to.set_id(raw(seat.id));
  to.set_place(seat.place);
  to.set_given(seat.given);
  to.set_leads(seat.leads);
  to.set_has_led(seat.has_led);
  to.set_source(seat.source);
  put(*to.mutable_primary(), seat.primary);
  put(*to.mutable_peers(), seat.peers);
  return to.SerializeAsString();
}

Result<Seat> decode_seat(std::string_view bytes) {
  wire::Seat from;
  if (!from.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())))
    return fail(EBADMSG, "the store's record of its role cannot be read");
  return Seat{NodeId{from.id()}, from.place(),  from.given(),        from.leads(),
              from.has_led(),    from.source(), get(from.primary()), get(from.peers())};
}

}  // namespace ixfs
