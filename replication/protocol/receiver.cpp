#include "replication/protocol/receiver.h"

#include "cache/catalog/encoding.h"
#include "cache/log.h"

namespace ixfs {
namespace {

// What the catalog may hold but no peer may send.
bool may_travel(const Record& record) {
  const auto sealed = [](const Span& span) { return span.checksum.has_value(); };
  return !record.tombstone() && !record.lost && !record.copied && !is_local(record.number) &&
         !is_local(record.key.folder) && record.key != Key{InodeNumber::root, std::string(kControlFolder)} &&
         std::ranges::all_of(record.version.spans, sealed);
}

// Empty if following the source can erase nothing that it has not deleted itself.
std::string objection(const Header& ours, const Header& source) {
  if (source.volume != ours.volume) {
    return fmt::format("it holds another volume ({}) than this store ({}); to follow it, use an empty store",
                       hex(raw(source.volume)), hex(raw(ours.volume)));
  }
  if (source.position < ours.position || source.position.sequence < ours.position.sequence) {
    return fmt::format("it is at {}, which is older than this store at {}", source.position.text(),
                       ours.position.text());
  }
  if (source.lineage->history_at(ours.position.sequence) != ours.history()) {
    return fmt::format(
        "its history does not include this store's position {}; to follow it, use an empty store",
        ours.position.text());
  }
  return {};
}

}  // namespace

Receiver::~Receiver() {
  Changes unfinished = intake_.take_pending();
  const std::scoped_lock lock(node().board().mutex);
  if (!unfinished.empty()) node().board().unfinished.swap(unfinished);
}

Status Receiver::handle(const wire::Message& message) {
  if (!accepted() && message.has_welcome()) return take(message.welcome());
  if (accepted() && message.has_update()) return take(message.update());
  if (!accepted() || !message.has_heartbeat()) return fail(EPROTO, "it spoke out of turn");
  source_position_ = get(message.heartbeat().position());
  return {};
}

Result<Header> Receiver::read_header(std::string_view bytes) {
  Header header = TRY(decode_header(bytes));
  header.lineage = lineage_;
  for (Problem& gap : header.gaps) gap.cause = peer_text(gap.cause);
  return header;
}

bool Receiver::may_follow(const Header& source) {
  const Store::Lock lock = store().lock();
  const Ledger& ledger = store().ledger();
  const std::string cause = objection(ledger.header(), source);
  // A store with nothing but its root has nothing to lose.
  if (!cause.empty() && ledger.published().size() > 1) {
    refuse({EXDEV, fmt::format("node {} refuses its source: {}", printable(node().name()), cause)});
    return false;
  }
  wants_whole_ = !cause.empty() || !ledger.header().gaps.empty() || ledger.header().role != Role::replica;
  source_position_ = source.position;
  return true;
}

Status Receiver::take(const wire::Welcome& welcome) {
  if (welcome.version() != kProtocolVersion)
    return fail(EPROTO, "it speaks protocol version {}", welcome.version());
  lineage_ = Shared(TRY(decode_lineage(welcome.lineage())));
  if (!may_follow(TRY(read_header(welcome.header())))) return {};
  accept();
  progress_due_ = true;
  log::info("following {}, which is at {}", peer_text(welcome.node()), source_position_.text());
  return {};
}

Status Receiver::take(const wire::Update& part) {
  for (const std::string& bytes : part.records()) {
    auto record = std::make_shared<const Record>(TRY(decode_record(bytes, store().objects())));
    if (!may_travel(*record))
      return fail(EBADMSG, "it sent \"{}\", which cannot travel", printable(record->key.name));
    incoming_[record->key] = record;
  }
  for (const wire::Key& key : part.removed()) {
    if (!valid_name(key.name())) return fail(EBADMSG, "it removed a name that no file can have");
    incoming_[{InodeNumber{key.folder()}, key.name()}] = nullptr;
  }
  if (incoming_.size() > kMaxNames) return fail(EMSGSIZE, "it sent more than {} names at once", kMaxNames);
  if (part.header().empty()) return {};

  if (part.has_lineage()) lineage_ = Shared(TRY(decode_lineage(part.lineage())));
  Header header = TRY(read_header(part.header()));
  if (!may_follow(header)) return {};
  ++updates_received_;
  intake_.add({std::move(header), std::exchange(incoming_, {}), part.whole()});
  Changes resumed;
  const std::scoped_lock lock(node().board().mutex);
  resumed.swap(node().board().unfinished);
  return {};
}

Status Receiver::on_settled() {
  if (!accepted()) return {};
  if (TRY(intake_.conclude())) {
    updates_done_ = updates_received_;
    progress_due_ = true;
  }
  fetcher().settle();
  post();
  return {};
}

void Receiver::post() {
  Store::Lock lock = store().lock();
  const Position position = store().ledger().header().position;
  lock.unlock();
  const bool caught_up = position == source_position_ && (updates_done_ > 0 || !wants_whole_);
  Changes unfinished;
  if (caught_up && !std::exchange(has_caught_up_, true)) {
    store().drop_strays();
    const std::scoped_lock board(node().board().mutex);
    unfinished.swap(node().board().unfinished);
  }
  const auto before = std::exchange(last_progress_, {position, fetcher().bytes_fetched()});

  const std::scoped_lock board(node().board().mutex);
  Board::Source& source = node().board().source;
  const bool moved = source.position && before.first != position && before.first != Position{};
  if (moved || position >= source_position_) source.behind_since.reset();
  if (!source.behind_since || before.second != last_progress_.second) source.advanced_at = clock().now();
  if (!source.behind_since && position < source_position_) source.behind_since = clock().now();
  source.position = source_position_;
  source.bytes_behind = intake_.bytes_lacking();
  source.awaited_path = intake_.awaited_path();
  source.problem.reset();
}

bool Receiver::compose(wire::Message& message) {
  if (!std::exchange(greeted_, true)) {
    wire::Hello& hello = *message.mutable_hello();
    hello.set_oldest_version(kProtocolVersion);
    hello.set_newest_version(kProtocolVersion);
    hello.set_node(node().name());
    return true;
  }
  if (!accepted() || !(std::exchange(progress_due_, false) || heartbeat_due())) return false;

  wire::Progress& progress = *message.mutable_progress();
  progress.set_wants_whole(wants_whole_);
  progress.set_updates_done(updates_done_);
  progress.set_bytes_fetched(fetcher().bytes_fetched());
  const Store::Lock lock = store().lock();
  const Header& header = store().ledger().header();
  put(*progress.mutable_position(), header.position);
  if (const Problem* problem = header.gaps.empty() ? store().trouble() : &header.gaps.front()) {
    progress.set_problem_path(problem->path);
    progress.set_problem_cause(problem->cause);
    progress.set_stalled(clock().wall() - problem->since >= kStalledAfter);
  }
  return true;
}

}  // namespace ixfs
