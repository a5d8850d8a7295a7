// The part of Node that judges its health.
#include "cache/text.h"
#include "replication/node.h"

namespace ixfs {
namespace {

void report(NodeStatus& status, Health health, Problem problem) {
  status.health = std::max(status.health, health);
  status.problems.push_back(std::move(problem));
}

std::int64_t seconds(Duration duration) { return std::chrono::floor<std::chrono::seconds>(duration).count(); }

}  // namespace

NodeStatus Node::status() {
  const Store::Lock lock = store_.lock();
  const Header& header = store_.ledger().header();
  NodeStatus status;
  status.node = name_;
  status.role = store_.role();
  status.volume = header.volume;
  status.position = header.position;
  status.problems = store_.problems();
  status.health = status.problems.empty() ? Health::ok : Health::degraded;
  for (const Problem& gap : header.gaps) {
    if (store_.clock().wall() - gap.since >= kStalledAfter) status.health = Health::stalled;
  }
  judge_role(status);
  if (store_.cache().partial()) status.cache = store_.cache().figures();
  status.bytes_sent = board_.bytes_sent;
  status.bytes_received = board_.bytes_received;

  const std::scoped_lock board(board_.mutex);
  if (status.role == Role::replica) judge_source(status, board_.source);
  for (const auto& [session, replica] : board_.replicas) judge_replica(status, replica);
  return status;
}

void Node::judge_role(NodeStatus& status) {
  const Bearings::State now = bearings_.state();
  status.source = now.seat.source;
  status.writable = store_.writable();
  status.forks = fork_pins(store_.ledger());
  status.ack = in_sync_.options().least;
  for (const auto& [id, name] : in_sync_.members()) status.in_sync.push_back(name);
  if (now.problem) report(status, Health::degraded, *now.problem);
  for (const auto& [address, rival] : now.rivals) report(status, Health::degraded, rival);
  if (status.role == Role::replica && !now.connected)
    status.health = std::max(status.health, Health::syncing);
  if (status.role == Role::replica && status.source.empty() && !now.elects) {
    report(status, Health::degraded,
           {{}, "the primary does not listen, so this node cannot follow it", store_.clock().wall()});
  }
  if (const Status enough = in_sync_.enough(); !enough && status.role == Role::primary) {
    report(status, Health::degraded,
           {{}, enough.error().text() + ", so commits fail", store_.clock().wall() - in_sync_.too_few_for()});
  }
}

void Node::judge_source(NodeStatus& status, const Board::Source& source) {
  if (status.source.empty()) return;
  status.source_position = source.position.value_or(Position{});
  status.bytes_behind = source.bytes_behind;
  status.bytes_done = source.bytes_done;
  status.bytes_per_second = source.problem ? 0 : source.bytes_per_second;
  if (source.problem) report(status, Health::degraded, *source.problem);

  const Instant now = store_.clock().now();
  const bool behind = source.behind_since && status.position < status.source_position;
  if (!source.position || status.volume == VolumeId::none ||
      (behind && now - *source.behind_since >= kSyncingAfter)) {
    status.health = std::max(status.health, Health::syncing);
  }
  if (const Duration idle = now - source.advanced_at; behind && idle >= kStalledAfter) {
    const std::string cause =
        fmt::format("at {}, behind {} at {}, and no progress for {} s", status.position.text(), status.source,
                    status.source_position.text(), seconds(idle));
    report(status, Health::stalled, {source.awaited_path, cause, store_.clock().wall() - idle});
  }
}

void Node::judge_replica(NodeStatus& status, const Board::Replica& replica) {
  const Instant now = store_.clock().now();
  ReplicaStatus& seen = status.replicas.emplace_back(ReplicaStatus{replica.node, replica.position});
  seen.in_sync = in_sync_.has(replica.id);
  status.transfers += replica.pinned ? 1 : 0;

  if (replica.position != status.position) {
    const Ledger& ledger = store_.ledger();
    seen.bytes_behind = replica.bytes_offered - std::min(replica.bytes_offered, replica.bytes_fetched);
    if (replica.sent && ledger.remembers(*replica.sent))
      seen.bytes_behind += ledger.update_since(replica.sent).bytes();
    seen.lag = now - replica.behind_since.value_or(now);
  }
  if (!replica.has_list || seen.lag >= kSyncingAfter) seen.health = Health::syncing;

  const Duration idle = std::min(seen.lag, now - replica.advanced_at);
  const std::string who = fmt::format("replica {}", printable(replica.node));
  if (replica.problem) {
    seen.health = replica.stalled || idle >= kStalledAfter ? Health::stalled : Health::degraded;
    report(status, seen.health,
           {replica.problem->path, who + ": " + replica.problem->cause, replica.problem->since});
  } else if (idle >= kStalledAfter) {
    seen.health = Health::stalled;
    const std::string cause = fmt::format("{} is at {} and has made no progress for {} s", who,
                                          replica.position.text(), seconds(idle));
    report(status, Health::stalled, {replica.awaited_path, cause, store_.clock().wall() - idle});
  }
}

}  // namespace ixfs
