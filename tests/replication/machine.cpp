#include "machine.h"

namespace ixfs::test {
namespace {

constexpr Duration kBackOff = 2 * Session::kTick;

}  // namespace

Machine::Machine(std::string called, Machine* follows, Host::Options options, const MemoryDisk::Image& image)
    : name(std::move(called)), host(std::move(options), image), source_(follows) {
  start_node();
}

Status Machine::stop() {
  stop_node();
  return host.stop();
}

void Machine::crash(const MemoryDisk::Image& left) {
  stop_node();
  host.kill();
  host.disk.restore(left);
}

Status Machine::start() {
  TRY(host.start());
  start_node();
  return {};
}

void Machine::start_node() {
  node_ =
      std::make_unique<Node>(host.store(), host.scrubber(), name, source_ != nullptr ? source_->name : "");
  frozen = false;
  ++starts_;
}

void Machine::stop_node() {
  to_source_.reset();
  to_replicas_.clear();
  node_.reset();
}

void Machine::follow(Machine* other) {
  to_source_.reset();
  source_ = other;
}

void Machine::tick(const NetworkHook& hook) {
  if (!awake()) return;
  host.tick();
  host.scrubber().check_doubted();
  host.scrubber().step(scrub_bytes_per_tick);
  for_each_socket(&FakeSocket::tick);
  if (source_ != nullptr && !to_source_ && host.clock().now() >= reconnect_at_) connect(hook);
}

bool Machine::exchange(const NetworkHook& hook) {
  if (!awake()) return false;
  bool moved = false;
  for_each_socket([&](FakeSocket& socket) -> Status {
    moved |= TRY(socket.receive(host.clock().now(), hook));
    while (awake() && TRY(socket.send(host.clock().now(), hook))) moved = true;
    return {};
  });
  return moved;
}

// A frozen source still accepts, since its kernel does that for it.
void Machine::connect(const NetworkHook& hook) {
  if (!source_->running() || route.partitioned ||
      (hook && hook({NetworkCall::Kind::connect, *this}) == Verdict::drop)) {
    lose_source({ECONNREFUSED, "cannot connect"});
    return;
  }
  const auto up = std::make_shared<Pipe>(Pipe{&route});
  const auto down = std::make_shared<Pipe>(Pipe{&route});
  to_source_.emplace(*this, node_->follow(node_->source()), down, up);
  source_->to_replicas_.emplace_back(*source_, source_->node_->serve(), up, down);
}

void Machine::lose_source(const Error& why) {
  to_source_.reset();
  node_->lost_source(node_->source(), why);
  reconnect_at_ = host.clock().now() + kBackOff;
}

void Machine::for_each_socket(const std::function<Status(FakeSocket&)>& act) {
  if (to_source_ && awake()) {
    if (const Status done = act(*to_source_); !done) lose_source(done.error());
  }
  to_replicas_.remove_if([&](FakeSocket& socket) { return awake() && !act(socket); });
}

}  // namespace ixfs::test
