#include "fusefs/rules/commits.h"

namespace ixfs {
namespace {

// The byte that SQLite locks before it writes a journal.
constexpr std::uint64_t kReservedByte = 0x40000001;

}  // namespace

bool is_commit(Volume& volume, const Caller& caller, const Inode& folder, const std::string& name,
               const Inode& file) {
  const Index* index = folder.index();
  if (index == nullptr || folder.folder->local || !file.content ||
      !index->info.profile->traits(name).commit) {
    return false;
  }
  return file.synced ||
         volume.writers.standing(folder_id(folder), caller.thread).kind == Standing::Kind::holder;
}

Status commit_index(Volume& volume, const Caller& caller, const InodeRef& folder, const std::string& name,
                    const std::string& source) {
  const Volume::Act act{caller, "commit", *folder, name};
  const auto admit = [&]() -> Status {
    TRY(volume.may_add(act, {.claimed = true}));
    const InodeRef file = folder->child(source.empty() ? name : source);
    if (!file || !file->content || folder->index() == nullptr) return fail(ENOENT);
    folder->attributes.modified = folder->attributes.changed = volume.store.clock().wall();
    return {};
  };
  volume.kernel.step_aside();
  Store::Lock lock = volume.store.lock();
  const WriterRef holder = volume.writers.holder(folder_id(*folder));
  const Commit commit{folder, name, source, admit, holder && holder->child_wrote};
  lock.unlock();
  Status committed = volume.store.commit(commit);

  lock.lock();
  volume.note(act, committed ? "" : "failed: " + committed.error().text());
  if (!committed) {
    Indexes::abandon_commit(*folder);
    return committed;
  }
  volume.store.retired().end(Key{folder->number, name});
  volume.writers.committed(folder_id(*folder), caller.thread);
  return {};
}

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

void begin_transaction(const Inode& folder, const std::string& journal) {
  if (const InodeRef file = journalled_by(folder, journal); file && file->database)
    file->in_transaction = true;
}

InodeRef end_transaction(Volume& volume, const Inode& folder, const std::string& journal) {
  InodeRef file = journalled_by(folder, journal);
  if (!file || !std::exchange(file->in_transaction, false)) return nullptr;
  volume.tree.touch(*file);
  return file;
}

Status commit_transaction(Volume& volume, const InodeRef& database) {
  volume.kernel.step_aside();
  return volume.store.sync(database);
}

}  // namespace ixfs
