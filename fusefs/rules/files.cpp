#include "fusefs/rules/files.h"

#include <linux/falloc.h>

#include "fusefs/rules/change_counter.h"

namespace ixfs {
namespace {

using Kind = Change::Kind;

constexpr std::uint64_t kZeroBytes = 1 << 20;

Status write_zeros(Content& content, std::uint64_t from, std::uint64_t to) {
  const std::string zeros(std::min(kZeroBytes, to - from), '\0');
  for (const Extent& extent : TRY(content.extents(from, to))) {
    for (std::uint64_t at = extent.offset; at < extent.end(); at += zeros.size()) {
      TRY(content.write(at, std::string_view(zeros).substr(0, extent.end() - at)));
    }
  }
  return {};
}

}  // namespace

Result<std::size_t> Files::read(const Handle& handle, std::uint64_t offset, std::span<char> into) {
  const std::size_t count = TRY(handle.inode->content->read(offset, into));
  if (offset == 0 && volume_.replica()) {
    // A file is known to be a database only from its first transaction on, and its readers may be older.
    const StoreLock lock = volume_.store().lock();
    show_change_counter(*handle.inode, into.first(count));
    if (handle.inode->counter) volume_.tree().note_changed(*handle.inode);
    wal_readers_.show_header(*handle.inode, into.first(count));
  }
  return count;
}

Status Files::change(Kind kind, const Caller& caller, const InodeRef& file, const Handle* handle,
                     const Bytes& bytes, const std::function<Status()>& make) {
  StoreLock lock = volume_.store().lock();
  Change change = Change::of_file(kind, caller, file, handle);
  change.first_byte = bytes.first_byte;
  change.offset = bytes.offset;
  change.end = bytes.end;
  change.bytes = bytes.written;
  TRY(authority_.authorise(change));
  const PendingCommit commit = TRY(commits_.before(lock, change));
  TRY(volume_.tree().refresh(*file));
  volume_.store().node_role().begin_write();
  Status made = lock.unlocked([&]() -> Status {
    try {
      return make();
    } catch (const std::exception& error) {
      return fail(EIO, "{}", error.what());
    }
  });
  volume_.store().node_role().end_write();
  if (volume_.store().node_role().changes_stopped()) volume_.store().names().note_progress();
  written(change);
  if (!made && made.error().code == ETXTBSY)
    return authority_.refuse(change, Refusal::write_once, ETXTBSY, made.error().text());
  return made ? commit.make(lock) : made;
}

void Files::written(const Change& change) {
  Inode& file = *change.file;
  volume_.tree().note_modified(file);
  if (change.caller.uid != 0) file.attributes.mode = without_set_id(file.attributes.mode);
  // Each checkpoint would freeze the blocks that an engine keeps rewriting, and its commit would then carry
  // them all.
  const auto claimed = [](const Link& link) {
    return link.folder->index() != nullptr && traits_of(*link.folder, link.name).claimed;
  };
  file.state.note_written(file.state.in_transaction() || std::ranges::all_of(file.links, claimed));
  if (file.state.deferred()) {
    volume_.tree().note_changed(file);
  } else {
    volume_.tree().touch(file);
  }
  volume_.store().names().large_files().note_written(change.file);
  commits_.after(change);
}

void Files::note_unseen_writes() {
  const StoreLock lock = volume_.store().lock();
  for (const InodeRef& file : handles_.files()) {
    if (file->content->exposed() && traits_of(*file).plain()) volume_.tree().touch(*file);
  }
}

Status Files::write(const Caller& caller, const Handle& handle, std::uint64_t offset,
                    std::string_view bytes) {
  Content& content = *handle.inode->content;
  const std::optional<char> first_byte =
      offset == 0 && !bytes.empty() ? std::optional(bytes.front()) : std::nullopt;
  Status written =
      change(Kind::write, caller, handle.inode, &handle, {offset, offset + bytes.size(), first_byte, bytes},
             [&] { return content.write(offset, bytes, step_aside_); });
  if (!written) {
    // The kernel put the bytes in its cache before it asked.
    if (!handle.direct_io) volume_.kernel().invalidate_bytes(*handle.inode);
    return written;
  }
  return handle.direct_io && (handle.flags & O_DSYNC) != 0 ? sync(caller, handle.inode, &handle) : Status();
}

Status Files::truncate(const Caller& caller, const InodeRef& file, std::uint64_t size, const Handle* handle) {
  if (!file->content) return fail(file->folder ? EISDIR : EINVAL);
  const std::optional<char> first_byte = size == 0 ? std::optional('\0') : std::nullopt;
  return change(Kind::truncate, caller, file, handle, {size, size, first_byte},
                [&] { return file->content->truncate(size, step_aside_); });
}

// No space is set aside, since a later overwrite goes to a patch and would not use it.
Status Files::allocate(const Caller& caller, const Handle& handle, int mode, std::uint64_t offset,
                       std::uint64_t length) {
  constexpr int kZeroing = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE;
  if ((mode & ~(kZeroing | FALLOC_FL_KEEP_SIZE)) != 0) return fail(EOPNOTSUPP);
  Content& content = *handle.inode->content;
  const std::uint64_t end = offset + length;
  if (end > Version::kMaxSize) return fail(EFBIG);
  if ((mode & kZeroing) == 0 && end > content.size()) {
    const struct statvfs space = TRY(volume_.store().disk().space());
    if (end - std::max(offset, content.size()) > space.f_bavail * space.f_frsize) return fail(ENOSPC);
  }
  return change(Kind::write, caller, handle.inode, &handle, {offset, end}, [&]() -> Status {
    if ((mode & kZeroing) != 0) TRY(write_zeros(content, offset, end));
    return (mode & FALLOC_FL_KEEP_SIZE) == 0 && end > content.size() ? content.truncate(end) : Status();
  });
}

Result<std::uint64_t> Files::seek(const Handle& handle, std::uint64_t offset, int whence) {
  Content& content = *handle.inode->content;
  if (whence != SEEK_DATA && whence != SEEK_HOLE) return fail(EINVAL);
  if (content.exposed()) {
    const StoreLock lock = volume_.store().lock();
    TRY(volume_.tree().refresh(*handle.inode));
  }
  if (offset >= content.size()) return fail(ENXIO);
  for (const Extent& extent : TRY(content.extents(offset, content.size()))) {
    if (whence == SEEK_DATA) return extent.offset;
    if (extent.offset > offset) break;
    offset = extent.end();
  }
  if (whence == SEEK_DATA) return fail(ENXIO);
  return offset;
}

Status Files::sync(const Caller& caller, const InodeRef& inode, const Handle* handle) {
  StoreLock lock = index_locks_.for_file(*inode);
  const Change change = Change::of_file(Kind::sync, caller, inode, handle);
  const Actor actor = TRY(authority_.authorise(change));
  if (!volume_.store().writable() || !inode->linked()) return {};
  if (inode->content && actor.is_writer()) {
    inode->state.join_next_commit();
    for (const auto& [folder, name] : inode->links) folder->folder->activate(name);
  }
  // An engine syncs the files of its last commit again, on the way to the next one, which waits for them all.
  const Traits traits = traits_of(*inode);
  if (inode->state.immutable() && volume_.store().names().durable(*inode) && traits.claimed &&
      !traits.commit && inode->parent()->index() != nullptr && !inode->parent()->index()->info.copied) {
    return {};
  }

  if (const PendingCommit commit = TRY(commits_.before(lock, change)); commit.found) return commit.make(lock);
  if (inode->state.ephemeral()) return {};

  // An index's files travel with its commit, and local ones never do.
  const bool travels = (traits.plain() && !inode->state.in_transaction()) || inode->state.immutable();
  const InodeNumber subject = traits.claimed ? inode->parent()->number : inode->number;
  const bool damaged = inode->content && inode->content->damaged();
  const std::uint64_t epoch = volume_.store().catalog().header().position.epoch;
  Status synced = lock.unlocked([&]() -> Status {
    volume_.kernel().step_aside();
    TRY(volume_.acknowledger().await_admission());
    TRY(volume_.store().committer().sync(inode));
    if (!travels) return {};
    if (damaged && volume_.acknowledger().held_back(subject))
      return fail(EIO, "the file is damaged, and a replica lacks it");
    return acknowledge(volume_, epoch, subject);
  });
  if (!synced && !inode->is_root() && inode->linked())
    Indexes::abandon_commit(inode->folder ? *inode : *inode->parent());
  return synced;
}

}  // namespace ixfs
