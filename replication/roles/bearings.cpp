#include "replication/roles/bearings.h"

#include "cache/log.h"

namespace ixfs {
namespace {

using Now = Bearings::State;

void meet(Now& state, NodeId id, const std::string& address) {
  Peers& peers = state.seat.peers;
  if (state.elects || id == NodeId::none || id == state.seat.id) return;
  if (!address.empty() && address == state.address) return;
  std::erase_if(peers, [&](const auto& peer) {
    return peer.first == id || (!address.empty() && peer.second == address);
  });
  if (peers.size() >= kMaxPeers) {
    // One that cannot be dialled is known only in case it is forced, and gives way to any other.
    if (address.empty()) return;
    const auto unreachable = std::ranges::find(peers, "", &Peers::value_type::second);
    peers.erase(unreachable != peers.end() ? unreachable : peers.begin());
  }
  peers[id] = address;
}

// A node that knows no peers follows a link of a chain, or was told whom to follow by hand.
void go_to_primary(Now& state) {
  Seat& seat = state.seat;
  if (state.elects || seat.leads || seat.peers.empty() || seat.primary.id == seat.id ||
      seat.primary.address.empty() || seat.primary.address == seat.source ||
      seat.primary.address == state.address) {
    return;
  }
  seat.source = seat.primary.address;
  log::info("the primary of epoch {} is at {}", seat.primary.epoch, seat.source);
}

// True if it is news. A node knows best whether it is the primary, unless it is being handed the place.
bool learn(Now& state, const KnownPrimary& primary) {
  if (primary.epoch <= state.seat.primary.epoch) return false;
  if (primary.id != NodeId::none && primary.id == state.seat.id && primary.after_sequence == 0) return false;
  state.seat.primary = primary;
  return true;
}

// From anyone but the source, which may be the primary itself under another address.
void hear_of(Now& state, const KnownPrimary& primary) {
  if (learn(state, primary) && primary.id != state.roster.id) go_to_primary(state);
}

// A stranger may be a copy of a store, or a replica that was mounted without --follow by mistake.
bool knows(const Now& state, NodeId id) { return id == state.seat.id || state.seat.peers.contains(id); }

std::uint32_t hops_of(const Now& state) {
  if (state.seat.leads) return 0;
  return state.connected && state.roster.hops < Roster::kNoWay ? state.roster.hops + 1 : Roster::kNoWay;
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
    const std::uint32_t hops = hops_of(state_);
    edit(state_);
    if (seat.source != state_.seat.source) {
      state_.connected = false;
      state_.roster.id = NodeId::none;
    }
    if (seat == state_.seat && wanted_handoff == state_.wants_handoff && hops == hops_of(state_)) return;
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
  Roster roster{.id = seat.id,
                .leads = store_.role() == Role::primary,
                .primary = seat.primary,
                .hops = hops_of(state_)};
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
    // A primary whose store was moved or rebuilt goes on in its epoch as another node.
    const bool claims = roster.id != NodeId::none && roster.primary.id == roster.id;
    if (claims && roster.primary.epoch == state.seat.primary.epoch) state.seat.primary = roster.primary;
    learn(state, roster.primary);
    for (const auto& [id, address] : roster.peers) meet(state, id, address);
    if (roster.id != NodeId::none && state.seat.primary.id != roster.id) go_to_primary(state);
  });
}

void Bearings::take_from_scout(const std::string& address, const Roster& roster) {
  change([&](Now& state) {
    const bool vouched_for = knows(state, roster.id) && roster.peers.contains(roster.primary.id);
    if (knows(state, roster.primary.id) || vouched_for) hear_of(state, roster.primary);
    const bool yields = state.seat.primary.id != state.seat.id;
    if (!roster.leads || !state.seat.leads || yields || roster.primary == state.seat.primary) {
      state.rivals.erase(address);
      return;
    }
    const std::string cause = fmt::format(
        "the node at {} is a primary too, in epoch {}: choose one, and run ixfs attach on the other", address,
        roster.primary.epoch);
    state.rivals_heard_at[address] = store_.clock().now();
    if (state.rivals.try_emplace(address, Problem{{}, cause, store_.clock().wall()}).second)
      log::error("{}", cause);
  });
}

void Bearings::take_from_visitor(const KnownPrimary& primary) {
  change([&](Now& state) {
    if (knows(state, primary.id)) hear_of(state, primary);
  });
}

void Bearings::take_from_replica(NodeId id, const std::string& address, const KnownPrimary& primary) {
  change([&](Now& state) {
    if (state.elects || knows(state, primary.id)) hear_of(state, primary);
    if (state.seat.leads) meet(state, id, address);
    state.rivals.erase(address);
  });
}

}  // namespace ixfs
