#include "fusefs/rules/commits.h"

#include "cache/log.h"
#include "cache/text.h"

namespace ixfs {
namespace {

bool has_damaged_file(const Inode& index) {
  return std::ranges::any_of(index.folder->entries(), [&](const auto& entry) {
    return traits_of(index, entry.first).claimed && entry.second->content->damaged();
  });
}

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

Status acknowledge(Volume& volume, std::uint64_t epoch, InodeNumber subject) {
  Store::Lock lock = volume.store.lock();
  const Position position = volume.store.ledger().header().position;
  if (volume.store.leads(epoch)) {
    lock.unlock();
    TRY(volume.acknowledger.await(position, subject));
    lock.lock();
  }
  return volume.store.leads(epoch) ? Status() : fail(EIO, "this node stopped being the primary meanwhile");
}

namespace {

Status commit_and_acknowledge(Volume& volume, const Caller& caller, const InodeRef& folder,
                              const std::string& name, const std::string& source, Await await) {
  const Volume::Act act{caller, "commit", *folder, name};
  std::uint64_t epoch = 0;
  InodeRef replaced;
  const auto admit = [&]() -> Status {
    TRY(volume.may_add(act, {.claimed = true}));
    TRY(volume.acknowledger.enough());
    if (volume.acknowledger.held_back(folder->number) && has_damaged_file(*folder))
      return fail(EIO, "the index has a damaged file that a replica lacks");
    epoch = volume.store.ledger().header().position.epoch;
    replaced = source.empty() ? nullptr : folder->child(name);
    const InodeRef file = folder->child(source.empty() ? name : source);
    if (!file || !file->content || folder->index() == nullptr) return fail(ENOENT);
    folder->attributes.modified = folder->attributes.changed = volume.store.clock().wall();
    return {};
  };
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
  volume.late_deletes.committed(path_of(*folder), caller.thread);
  if (await == Await::nothing) return {};

  lock.unlock();
  Status acknowledged = acknowledge(volume, epoch, folder->number);
  if (acknowledged) return {};
  lock.lock();
  const std::string cause = "its commit stands but was not acknowledged: " + acknowledged.error().text();
  // Or its rollback would delete the files of a commit that exists.
  const Standing standing = volume.writers.standing(folder_id(*folder), caller.thread);
  if (standing.kind == Standing::Kind::holder) standing.writer->raise(Writer::Fence::all, cause);
  volume.late_deletes.distrust_all(path_of(*folder), caller.thread);
  volume.note(act, "fences the writer, since " + cause);
  log::warning("the writer of {} is fenced, since {}", printable(path_of(*folder)), cause);
  // The kernel is about to believe that the rename did not happen.
  if (replaced && !replaced->linked()) replaced->superseded = true;
  if (!source.empty()) volume.kernel.forget_name(*folder, source);
  volume.kernel.forget_name(*folder, name);
  return acknowledged;
}

}  // namespace

Status commit_index(Volume& volume, const Caller& caller, const InodeRef& folder, const std::string& name,
                    const std::string& source, Await await) {
  volume.kernel.step_aside();
  if (await == Await::replicas) volume.acknowledger.await_enough();
  Store::Lock lock = volume.store.lock();
  const pid_t process = volume.process_of(caller);
  const std::string index = path_of(*folder);
  volume.late_deletes.begin_commit(index, process);
  lock.unlock();
  Status committed = commit_and_acknowledge(volume, caller, folder, name, source, await);
  lock.lock();
  volume.late_deletes.end_commit(index, process);
  return committed;
}

}  // namespace ixfs
