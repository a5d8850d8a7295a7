// The part of Locks that takes a lock from a writer that is still alive.
#include <filesystem>

#include "cache/log.h"
#include "cache/text.h"
#include "fusefs/rules/locks.h"

namespace ixfs {

Status Locks::break_lock(const Caller& caller, const InodeRef& inode) {
  Store::Lock guard = volume_.store.lock();
  if (!inode->linked()) return fail(ENOENT);
  const InodeRef folder = inode->folder ? inode : inode->parent()->shared_from_this();
  volume_.await_idle(guard, *folder);
  if (const WriterRef holder = volume_.writers.holder(folder_id(*folder));
      holder && holder->process.pid == 0) {
    return fail(ESRCH,
                "the writer runs in a pid namespace that the daemon cannot see, so it cannot be fenced");
  }
  const Process by = volume_.processes.of_thread(caller.thread);
  const WriterRef writer = volume_.writers.oust(
      folder_id(*folder), fmt::format("{} ({}) broke its lock", by.pid, printable(by.command)));
  if (!writer) return fail(ENOLCK, "no writer holds the lock of {}", printable(path_of(*folder)));

  const std::string remark =
      fmt::format("fences {} ({})", writer->process.pid, printable(writer->process.command));
  volume_.note({caller, "break-lock", *folder, {}}, remark);
  log::warning("the lock of {} is broken, which {}", printable(path_of(*folder)), remark);
  volume_.lock_ended(*folder, *writer);
  take_lock_from(*folder, *writer);
  return {};
}

void Locks::take_lock_from(Inode& folder, const Writer& ousted) {
  volume_.locks.release(LockKey::of(ousted.folder),
                        [&](const Lock& lock) { return lock.handle == ousted.handle; });
  follow_writer(folder);
}

void Locks::follow_tenure() {
  if (std::exchange(tenure_, volume_.store.tenure()) != volume_.store.tenure()) fence_all_writers();
  if (std::exchange(was_replica_, volume_.replica()) && !volume_.replica()) hide_successors();
}

// A fence belongs to a folder. While this node followed, another folder may have taken a fenced writer's
// path.
void Locks::hide_successors() {
  for (const WriterRef& writer : volume_.writers.all()) {
    InodeRef there = volume_.tree.root();
    for (const std::filesystem::path& name : std::filesystem::path(writer->path))
      there = there && there->folder ? there->child(name.native()) : nullptr;
    if (there && there->folder && folder_id(*there) != writer->folder) volume_.views.add(writer, *there);
  }
}

void Locks::fence_all_writers() {
  const std::string cause = volume_.store.stopped().value_or("this node stopped taking changes");
  volume_.late_deletes.forget_commits();
  volume_.locks.cancel([](LockKey key, const auto&) { return key.writer; }, LockTable::Outcome::withdrawn);
  for (const WriterRef& held : volume_.writers.all()) {
    Inode* folder = volume_.tree.folder(InodeNumber{raw(held->folder)});
    if (folder == nullptr || volume_.writers.holder(held->folder) != held) continue;
    volume_.writers.oust(held->folder, cause);
    volume_.trace.add(folder->number, {volume_.store.clock().wall(), held->process, "fence", {}, cause});
    take_lock_from(*folder, *held);
  }
}

}  // namespace ixfs
