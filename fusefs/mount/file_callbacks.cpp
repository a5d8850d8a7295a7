// libfuse's callbacks for open files and their locks.
#include <sys/file.h>

#include "fusefs/mount/adapter.h"

namespace ixfs {
namespace {

// Waking another worker costs more than a smaller write into the page cache does.
constexpr std::size_t kStepAsideFromBytes = 64 << 10;

void describe(Handle& handle, fuse_file_info& info) {
  info.fh = raw(handle.id);
  info.direct_io = handle.direct_io;
  info.noflush = !handle.needs_flush;
  // New content comes through the kernel or as a new inode, so cached pages are never stale.
  info.keep_cache = handle.backing == 0;
#ifdef FUSE_CAP_PASSTHROUGH
  info.backing_id = handle.backing;
#endif
}

void hand_out(const Call& call, Handle& handle) {
  call.tables().handles.add(handle);
  if (call.recorder() == nullptr) return;
  const StoreLock lock = call.fs().index_locks.for_file(*handle.inode);
  call.recorder()->note_opened(handle, RequestFilter::current_request());
}

void take_back(const Call& call, std::uint64_t id) {
  Handle* handle = call.tables().handles.take(id);
  if (handle == nullptr) return;
  call.fs().opener.release(*handle, [&]() WITH_STORE_MUTEX {
    if (call.recorder() != nullptr) call.recorder()->note_closing(*handle);
  });
}

void create(const Call& call, fuse_ino_t folder, const char* name, mode_t mode, fuse_file_info* info) {
  Handle* const earlier = call.earlier_handle();
  const Result<Opener::Created> created =
      earlier != nullptr
          ? Opener::Created{call.fs().metadata.get(earlier->inode), earlier}
          : call.fs().opener.create(call.caller(), call.inode(folder), name, mode, info->flags);
  if (!created) return call.refuse(created.error());
  const fuse_entry_param entry = call.introduce(created->entry, folder, name);
  if (earlier == nullptr) hand_out(call, *created->handle);
  describe(*created->handle, *info);
  if (fuse_reply_create(call.request(), &entry, info) == 0) return;
  take_back(call, info->fh);
  call.forget(entry.ino, 1);
}

void open(const Call& call, fuse_ino_t id, fuse_file_info* info) {
  Handle* const earlier = call.earlier_handle();
  const Result<Handle*> handle =
      earlier != nullptr ? earlier : call.fs().opener.open(call.caller(), call.inode(id), info->flags);
  if (!handle) return call.refuse(handle.error());
  if (earlier == nullptr) hand_out(call, **handle);
  describe(**handle, *info);
  if (fuse_reply_open(call.request(), info) != 0) take_back(call, info->fh);
}

void release(const Call& call, fuse_ino_t /*id*/, fuse_file_info* info) {
  take_back(call, info->fh);
  call.reply({});
}

void read(const Call& call, fuse_ino_t /*id*/, std::size_t size, off_t offset, fuse_file_info* info) {
  call.fs().volume.kernel().step_aside();
  const auto buffer = std::make_unique_for_overwrite<char[]>(size);
  const Result<std::size_t> count = call.fs().files.read(call.handle(info), offset, {buffer.get(), size});
  if (!count) return call.refuse(count.error());
  fuse_reply_buf(call.request(), buffer.get(), *count);
}

void write(const Call& call, fuse_ino_t /*id*/, const char* bytes, std::size_t size, off_t offset,
           fuse_file_info* info) {
  if (size >= kStepAsideFromBytes) call.fs().volume.kernel().step_aside();
  const Status written = call.fs().files.write(call.caller(), call.handle(info), offset, {bytes, size});
  if (!written) return call.refuse(written.error());
  fuse_reply_write(call.request(), size);
}

void allocate(const Call& call, fuse_ino_t /*id*/, int mode, off_t offset, off_t length,
              fuse_file_info* info) {
  call.fs().volume.kernel().step_aside();
  call.reply(call.fs().files.allocate(call.caller(), call.handle(info), mode, offset, length));
}

void seek(const Call& call, fuse_ino_t /*id*/, off_t offset, int whence, fuse_file_info* info) {
  const Result<std::uint64_t> found = call.fs().files.seek(call.handle(info), offset, whence);
  if (!found) return call.refuse(found.error());
  fuse_reply_lseek(call.request(), static_cast<off_t>(*found));
}

void sync(const Call& call, fuse_ino_t id, int /*data_only*/, fuse_file_info* info) {
  const InodeRef inode = call.inode(id);
  call.reply(call.fs().files.sync(call.caller(), inode, inode->content ? &call.handle(info) : nullptr));
}

void flush(const Call& call, fuse_ino_t /*id*/, fuse_file_info* info) {
  call.fs().locks.flush(call.handle(info), info->lock_owner);
  call.reply({});
}

Lock lock_of(const struct flock& range, const fuse_file_info& info) {
  Lock lock{.owner = {info.lock_owner}, .first = static_cast<std::uint64_t>(range.l_start)};
  if (range.l_type != F_UNLCK)
    lock.mode = range.l_type == F_RDLCK ? Lock::Mode::shared : Lock::Mode::exclusive;
  if (range.l_len != 0) lock.last = lock.first + range.l_len - 1;
  return lock;
}

void test_lock(const Call& call, fuse_ino_t /*id*/, fuse_file_info* info, struct flock* asked) {
  call.fs().locks.conflict(
      call.handle(info), lock_of(*asked, *info), [call](const std::optional<Lock>& held) {
        struct flock range{};
        range.l_type = F_UNLCK;
        if (held) {
          range.l_type = held->mode == Lock::Mode::shared ? F_RDLCK : F_WRLCK;
          range.l_start = static_cast<off_t>(held->first);
          range.l_len = held->last == Lock::kToEnd ? 0 : static_cast<off_t>(held->last - held->first + 1);
          range.l_pid = held->process.pid;
        }
        fuse_reply_lock(call.request(), &range);
      });
}

void take(const Call& call, const fuse_file_info* info, const Lock& lock, bool wait) {
  const Parked parked{wait ? call.allow_interrupt() : WaitId{}, [call] { return call.interrupted(); },
                      [call](const Status& status) { call.reply(status); }};
  call.fs().locks.set(call.caller(), call.handle(info), lock, wait, parked);
}

void set_lock(const Call& call, fuse_ino_t /*id*/, fuse_file_info* info, struct flock* range, int wait) {
  take(call, info, lock_of(*range, *info), wait != 0);
}

void set_flock(const Call& call, fuse_ino_t /*id*/, fuse_file_info* info, int operation) {
  Lock lock{.owner = {.token = info->lock_owner, .flock = true}};
  if ((operation & LOCK_UN) == 0)
    lock.mode = (operation & LOCK_SH) != 0 ? Lock::Mode::shared : Lock::Mode::exclusive;
  take(call, info, lock, (operation & LOCK_NB) == 0);
}

}  // namespace

void add_file_callbacks(fuse_lowlevel_ops& ops) {
  ops.create = callback<create>;
  ops.open = callback<open>;
  ops.release = callback<release>;
  ops.read = callback<read>;
  ops.write = callback<write>;
  ops.fallocate = callback<allocate>;
  ops.lseek = callback<seek>;
  ops.fsync = ops.fsyncdir = callback<sync>;
  ops.flush = callback<flush>;
  ops.getlk = callback<test_lock>;
  ops.setlk = callback<set_lock>;
  ops.flock = callback<set_flock>;
}

}  // namespace ixfs
