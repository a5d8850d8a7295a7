#include "replication/roles/bearings.h"

#include "cache/log.h"

namespace ixfs {
namespace {

using Now = Bearings::State;

void meet(Now& state, NodeId id, const std::string& address) {
  Peers& peers = state.seat.peers;
  if (state.elects || id == NodeId::none || id == state.seat.id || address.empty() || address == state.address)
    return;
  std::erase_if(peers, [&](const auto& peer) { return peer.second == address || peer.first == id; });
  if (peers.size() == kMaxPeers) peers.erase(peers.begin());
  peers[id] = address;
}

// A node that knows no peers follows a link of a chain, or was told whom to follow by hand.
void go_to_primary(Now& state) {
  Seat& seat = state.seat;
  if (state.elects || seat.leads || seat.peers.empty() || seat.primary.id == seat.id ||
      seat.primary.address.empty() || seat.primary.address == seat.source) {
    return;
  }
  seat.source = seat.primary.address;
  log::info("the primary of epoch {} is at {}", seat.primary.epoch, seat.source);
}

// True if it is news.
bool learn(Now& state, const KnownPrimary& primary) {
  if (primary.epoch <= state.seat.primary.epoch) return false;
  state.seat.primary = primary;
  return true;
}

}  // namespace

Now Bearings::state() const {
  const std::scoped_lock lock(mutex_);
  return state_;
}

void Bearings::change(const std::function<void(State&)>& edit) {
  {
    const std::scoped_lock lock(mutex_);
    const Seat seat = state_.seat;
    const bool wanted_handoff = state_.wants_handoff;
    edit(state_);
    if (seat.source != state_.seat.source) state_.connected = false;
    if (seat == state_.seat && wanted_handoff == state_.wants_handoff) return;
    ++version_;
  }
  const Store::Lock lock = store_.lock();
  store_.announce();
}

std::string Bearings::source() const {
  const std::scoped_lock lock(mutex_);
  return state_.seat.source;
}

std::uint64_t Bearings::newest_epoch() const {
  const std::scoped_lock lock(mutex_);
  return state_.seat.primary.epoch;
}

bool Bearings::wants_handoff() const {
  const std::scoped_lock lock(mutex_);
  return state_.wants_handoff;
}

bool Bearings::source_leads() const {
  const std::scoped_lock lock(mutex_);
  return state_.connected && state_.roster.leads && store_.clock().now() - state_.heard_at < kSilence;
}

Roster Bearings::roster() const {
  const std::scoped_lock lock(mutex_);
  const Seat& seat = state_.seat;
  Roster roster{.id = seat.id, .leads = store_.role() == Role::primary, .primary = seat.primary};
  if (seat.has_led && !state_.elects) {
    roster.peers = seat.peers;
    roster.peers[seat.id] = state_.address;
  }
  return roster;
}

void Bearings::heard_source() {
  const std::scoped_lock lock(mutex_);
  state_.heard_at = store_.clock().now();
}

void Bearings::take_from_source(const Roster& roster) {
  change([&](Now& state) {
    state.roster = roster;
    learn(state, roster.primary);
    for (const auto& [id, address] : roster.peers) meet(state, id, address);
    // It was the primary once, and so is no link of a chain: its replicas belong with the present one.
    if (!roster.peers.empty() && state.seat.primary.id != roster.id) go_to_primary(state);
  });
}

void Bearings::take_from_scout(const std::string& address, const Roster& roster) {
  change([&](Now& state) {
    // A stranger may be a copy of a store, or a replica that was mounted without --follow by mistake.
    if (state.seat.peers.contains(roster.primary.id) || roster.primary.id == state.seat.id) {
      if (learn(state, roster.primary) && roster.primary.id != state.roster.id) go_to_primary(state);
    }
    if (!roster.leads || !state.seat.leads || roster.primary.epoch < state.seat.primary.epoch ||
        roster.primary == state.seat.primary) {
      state.rivals.erase(address);
      return;
    }
    const std::string cause =
        fmt::format("the node at {} is a primary too, in epoch {}: choose one, and run ixfs attach on the other",
                    address, roster.primary.epoch);
    if (state.rivals.try_emplace(address, Problem{{}, cause, store_.clock().wall()}).second)
      log::error("{}", cause);
  });
}

void Bearings::take_from_replica(NodeId id, const std::string& address, const KnownPrimary& primary) {
  change([&](Now& state) {
    if (state.seat.leads) meet(state, id, address);
    state.rivals.erase(address);
    if (learn(state, primary) && primary.id != state.roster.id) go_to_primary(state);
  });
}

}  // namespace ixfs
