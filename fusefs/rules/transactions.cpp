// The commits of SQLite, which are seen through its journal.
#include "fusefs/rules/commits.h"

namespace ixfs {
namespace {

// The byte that SQLite locks before it writes a journal.
constexpr std::uint64_t kReservedByte = 0x40000001;

}  // namespace

void recognise_database(Volume& volume, const Inode& folder, const std::string& journal) {
  const InodeRef file = journalled_by(folder, journal);
  if (!file || file->database || volume.replica() || !traits_of(*file).plain()) return;
  const auto open = volume.handles.find(file.get());
  if (open == volume.handles.end()) return;
  const Lock reader{.owner = {}, .mode = Lock::Mode::shared, .first = kReservedByte, .last = kReservedByte};
  if (!volume.locks.conflict(open->second.front().lock_key(), reader)) return;
  file->database = true;
  volume.tree.touch(*file);
  volume.tree.touch(Key{folder.number, journal});
}

void await_replicas_to_begin(Volume& volume, Store::Lock& lock, const Inode& folder,
                             const std::string& journal) {
  const InodeRef file = journalled_by(folder, journal);
  if (!file || !file->database || file->in_transaction || volume.acknowledger.enough()) return;
  lock.unlock();
  volume.kernel.step_aside();
  volume.acknowledger.await_enough();
  lock.lock();
}

Status begin_transaction(Volume& volume, const Inode& folder, const std::string& journal) {
  const InodeRef file = journalled_by(folder, journal);
  if (!file || !file->database || file->in_transaction) return {};
  TRY(volume.acknowledger.enough());
  file->in_transaction = true;
  return {};
}

InodeRef end_transaction(Volume& volume, const Inode& folder, const std::string& journal) {
  InodeRef file = journalled_by(folder, journal);
  if (!file || !std::exchange(file->in_transaction, false)) return nullptr;
  volume.tree.touch(*file);
  return file;
}

Status commit_transaction(Volume& volume, Store::Lock& lock, const InodeRef& database) {
  const std::uint64_t epoch = volume.store.ledger().header().position.epoch;
  const bool in_time = volume.store.writable();
  lock.unlock();
  if (!in_time) return fail(ESTALE, "this node has stopped taking changes");
  volume.kernel.step_aside();
  TRY(volume.store.sync(database));
  return acknowledge(volume, epoch, database->number);
}

}  // namespace ixfs
