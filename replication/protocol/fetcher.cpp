#include "replication/protocol/fetcher.h"

namespace ixfs {
namespace {

// An object is asked for in ranges, so that little is wasted when it cannot be written.
constexpr std::uint64_t kRangeBytes = 8 << 20;
// Objects are synced in groups, which the disk writes together.
constexpr std::size_t kSyncGroup = 128;

std::uint64_t sealed_length(const Object& object) { return object.sealed().value_or(Seal{}).length; }

// Returns how many bytes the file has.
Result<std::uint64_t> prepare(Object& object) {
  if (!object.sealed()) {
    TRY(object.create());
  } else if (object.damaged()) {
    return fail(EIO, "its earlier bytes are damaged here");
  }
  const FileRef file = TRY(object.file());
  return TRY(file->stat()).size;
}

Status discard_unverified(Object& object) {
  TRY(object.truncate(sealed_length(object)));
  object.note_rewritten();
  return {};
}

}  // namespace

void Fetcher::start(Job job) {
  const std::uint64_t ticket = ++last_ticket_;
  Transfer& transfer = active_[ticket] = {std::move(job)};
  if (const Result<std::uint64_t> size = prepare(*transfer.job.into)) {
    transfer.at = std::min(*size, transfer.job.seal.length);
    transfer.resumed = transfer.at > sealed_length(*transfer.job.into);
    if (transfer.resumed) transfer.job.into->note_doubtful();
  } else {
    transfer.outcome = Failure(size.error());
  }
  go_on(ticket);
}

// Called when nothing is owed on the ticket.
void Fetcher::go_on(std::uint64_t ticket) {
  Transfer& transfer = active_.at(ticket);
  if (transfer.outcome && transfer.at == transfer.job.seal.length) transfer.outcome = verify(transfer);
  if (transfer.outcome) transfer.job.into->start_sync();
  if (transfer.outcome && transfer.at < transfer.job.seal.length) {
    transfer.asked_to = transfer.at;
    to_ask_.push_back(ticket);
    return;
  }
  // On a full disk, half of a large file is of less use than room for small ones.
  if (!transfer.outcome && transfer.outcome.error().code == ENOSPC)
    std::ignore = discard_unverified(*transfer.job.into);
  finished_.push_back(std::move(active_.extract(ticket).mapped()));
}

Status Fetcher::verify(Transfer& transfer) {
  Object& object = *transfer.job.into;
  if (TRY(object.digest(transfer.at)) == transfer.job.seal.checksum) return {};
  TRY(discard_unverified(object));
  if (std::exchange(transfer.resumed, false)) {
    transfer.at = sealed_length(object);
    return {};
  }
  doubts_.push_back(transfer.job.id);
  return fail(EIO, "the bytes that were sent do not match their checksum");
}

bool Fetcher::next(wire::Message& message) {
  if (!doubts_.empty()) {
    put(*message.mutable_doubt()->mutable_object(), doubts_.back());
    doubts_.pop_back();
    return true;
  }
  for (const std::uint64_t ticket : std::exchange(to_ask_, {})) {
    Transfer& transfer = active_.at(ticket);
    transfer.asked_to = std::min(transfer.at + kRangeBytes, transfer.job.seal.length);
    wire::Want::Range& range = *message.mutable_want()->add_ranges();
    range.set_ticket(ticket);
    put(*range.mutable_object(), transfer.job.id);
    range.set_from(transfer.at);
    range.set_to(transfer.asked_to);
  }
  return message.has_want();
}

Status Fetcher::take(const wire::Chunk& chunk) {
  const auto found = active_.find(chunk.ticket());
  if (found == active_.end() || chunk.offset() != found->second.at || chunk.bytes().empty() ||
      chunk.bytes().size() > found->second.asked_to - found->second.at) {
    return fail(EPROTO, "it sent bytes that were not asked for");
  }
  Transfer& transfer = found->second;
  Object& object = *transfer.job.into;
  if (transfer.outcome) transfer.outcome = object.write(transfer.at, chunk.bytes());
  transfer.at += chunk.bytes().size();
  if (transfer.outcome) bytes_fetched_ += chunk.bytes().size();
  // Hashed as it comes, while it is still in the processor's cache. The last of it is left to `verify`.
  if (transfer.outcome && transfer.at < transfer.job.seal.length) std::ignore = object.digest(transfer.at);
  if (transfer.at == transfer.asked_to) go_on(chunk.ticket());
  return {};
}

Status Fetcher::take(const wire::Unavailable& unavailable) {
  const auto found = active_.find(unavailable.ticket());
  if (found == active_.end() || found->second.at == found->second.asked_to) {
    return fail(EPROTO, "it refused bytes that were not asked for");
  }
  found->second.outcome = fail(unavailable.gone() ? ENOENT : EIO, "{}", peer_text(unavailable.cause()));
  go_on(unavailable.ticket());
  return {};
}

void Fetcher::settle() {
  for (;;) {
    for (; !waiting_.empty() && active_.size() < kMaxTickets && finished_.size() < kSyncGroup;
         waiting_.pop_front()) {
      start(std::move(waiting_.front()));
    }
    const auto awaited = [](const auto& entry) { return !entry.second.job.background; };
    if (finished_.empty() || (finished_.size() < kSyncGroup && std::ranges::any_of(active_, awaited))) return;
    sync_finished();
  }
}

void Fetcher::sync_finished() {
  for (Transfer& transfer : std::exchange(finished_, {})) {
    Object& object = *transfer.job.into;
    if (transfer.outcome) transfer.outcome = object.sync();
    if (transfer.outcome) {
      object.trust(transfer.job.seal);
      object.note_verified();
    }
    transfer.job.done(transfer.outcome);
  }
}

}  // namespace ixfs
