// The steward decides this node's role: it takes and gives up the lease, keeps the in-sync set on record, and
// carries out the operator's orders. One thread steps it, and may wait for the lease's keeper; the calls that
// give orders are for any thread.
#pragma once

#include "replication/node.h"
#include "replication/roles/election.h"

namespace ixfs {

class Steward {
 public:
  static constexpr Duration kStep = std::chrono::milliseconds(20);
  // For a handoff or an attachment.
  static constexpr Duration kOrderPatience = std::chrono::seconds(15);
  // A primary that starts gives the nodes that it knows this long to tell it of a newer one.
  static constexpr Duration kScoutingTime = std::chrono::seconds(1);

  // How often the record says anew what all members hold. Each time costs etcd a revision.
  static constexpr Duration kFloorInterval = std::chrono::minutes(5);

  struct Options {
    std::string follow{};
    std::string address{};  // Where other nodes reach this one; empty if it does not listen.
    bool elects = false;    // The lease chooses the primary, and not the command line.
    InSync::Options ack{};
  };

  // The store must be open as a replica.
  static Result<std::unique_ptr<Steward>> open(Node& node, Lease& lease, const Options& options);

  // Call every `kStep`. Fails if the node should be the primary and its store cannot record that.
  Status step();
  // False while a node that was the primary has yet to learn whether it still is.
  [[nodiscard]] bool settled() const { return !scouting_until_; }
  // Before a clean stop, once the replicas have drained: lets another node take over at once.
  void leave();

  // Each fails with EBUSY while another order is being carried out.
  Status promote(bool force);
  // To the present source if the address is empty.
  Status attach(std::string address);
  // Of the last order: what to tell the operator. Nothing while it is being carried out.
  std::optional<Result<std::string>> outcome();

 private:
  struct Order {
    enum class Kind : std::uint8_t { promote, force, attach };

    Kind kind;
    std::string address{};
    std::optional<Instant> began{};
    std::string caveat{};  // Set once it has come to force.
  };

  // Of this node's place to a replica, once changes have been stopped for it.
  struct Handoff {
    NodeId heir;
    Instant began;
  };

  Steward(Node& node, Lease& lease, const Options& options);

  Status take_seat(const Options& options);
  Status lead(Term term);
  void step_down(const std::string& cause);
  void keep_leading();
  bool keep_record();
  bool record(Term term);
  [[nodiscard]] std::pair<std::uint64_t, std::uint64_t> floor_of(const Term& term) const;
  void hand_over();
  bool cut_off_from_replicas();
  void tidy_up();
  Status await_appointment();
  Status stand_for_election();
  void save_seat();
  void complain(const std::string& cause);
  [[nodiscard]] Header header() const;
  [[nodiscard]] bool holds_files() const;
  // Fails if this node lacks the bytes of some indexes.
  [[nodiscard]] Status fit_to_lead() const;
  [[nodiscard]] Candidate candidate() const;

  // In orders.cpp.
  Status give(Order order);
  void obey();
  std::optional<Result<std::string>> carry_out_promotion(Order& order);
  std::optional<Result<std::string>> carry_out_force(Order& order);
  std::optional<Result<std::string>> carry_out_attachment(Order& order);

  Node& node_;
  Store& store_;
  Clock& clock_;
  Bearings& bearings_;
  InSync& in_sync_;
  Lease& lease_;
  const bool elects_;
  Election election_;
  NodeId id_ = NodeId::none;
  std::string address_;
  Seat saved_;
  Instant save_again_at_;
  Instant stand_again_at_;
  Instant raise_floor_at_;
  Instant in_touch_at_;  // When it last heard a member, or had no other to give way to.
  std::optional<Instant> scouting_until_;
  Term term_;  // While it is the primary.
  std::optional<Handoff> handoff_;

  std::mutex mutex_;
  std::optional<Order> order_;
  Result<std::string> outcome_ = fail(ENODATA, "no order has been given");
};

}  // namespace ixfs
