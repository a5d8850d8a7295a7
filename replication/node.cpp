#include "replication/node.h"

#include "cache/log.h"
#include "replication/protocol/receiver.h"
#include "replication/protocol/scout.h"
#include "replication/protocol/sender.h"

namespace ixfs {

std::unique_ptr<Session> Node::serve() { return std::make_unique<Sender>(*this); }

std::unique_ptr<Session> Node::follow(std::string address) {
  return std::make_unique<Receiver>(*this, std::move(address));
}

std::unique_ptr<Session> Node::scout(std::string address) {
  return std::make_unique<Scout>(*this, std::move(address));
}

std::vector<std::string> Node::to_scout() {
  const Seat seat = bearings_.state().seat;
  std::vector<std::string> addresses;
  if (bearings_.source_leads()) return addresses;
  for (const auto& [id, address] : seat.peers) {
    if (!address.empty() && (!seat.leads || !in_sync_.is_connected(id))) addresses.push_back(address);
  }
  return addresses;
}

void Node::scouted(const std::string& address) {
  bearings_.change([&](Bearings::State& now) {
    if (now.scouted.size() < kMaxPeers) now.scouted.insert(address);
  });
}

void Node::lost_source(const std::string& address, const Error& why) {
  if (address != source()) return;
  const std::string cause = fmt::format("not following {}: {}", address, why.text());
  const std::scoped_lock lock(board_.mutex);
  std::optional<Problem>& problem = board_.source.problem;
  if (!problem || problem->cause != cause) log::warning("{}", cause);
  problem = {{}, cause, problem ? problem->since : store_.clock().wall()};
}

std::vector<std::pair<RecordRef, std::string>> Node::sending(InodeNumber folder) {
  std::vector<std::pair<RecordRef, std::string>> records;
  const std::scoped_lock lock(board_.mutex);
  for (const auto& [session, replica] : board_.replicas) {
    if (!replica.pinned) continue;
    const Changes& changes = replica.pinned->changes;
    for (auto it = changes.lower_bound({folder, {}}); it != changes.end() && it->first.folder == folder;
         ++it) {
      if (it->second) records.emplace_back(it->second, replica.node);
    }
  }
  return records;
}

}  // namespace ixfs
