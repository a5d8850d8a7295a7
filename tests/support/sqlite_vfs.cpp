#include "support/sqlite_vfs.h"

#include <algorithm>
#include <cstring>

namespace ixfs::test {
namespace {

constexpr int kMaxPathBytes = 255;
constexpr int kSectorBytes = 4096;

struct Opened : sqlite3_file {
  Disk* disk;
  FileRef file;
  // SQLite's own VFS syncs the folder at the first sync of a journal or a log, and ignores a failure.
  bool syncs_folder;
};

Opened& opened(sqlite3_file* file) { return *static_cast<Opened*>(file); }

Disk& disk_of(sqlite3_vfs* vfs) { return *static_cast<Disk*>(vfs->pAppData); }

int read_file(sqlite3_file* file, void* buffer, int size, sqlite3_int64 offset) {
  const std::span into(static_cast<char*>(buffer), static_cast<std::size_t>(size));
  const Result<std::size_t> count = opened(file).file->read(offset, into);
  if (!count) return SQLITE_IOERR_READ;
  std::ranges::fill(into.subspan(*count), 0);
  return *count < into.size() ? SQLITE_IOERR_SHORT_READ : SQLITE_OK;
}

int write_file(sqlite3_file* file, const void* buffer, int size, sqlite3_int64 offset) {
  const Status written =
      opened(file).file->write(offset, {static_cast<const char*>(buffer), static_cast<std::size_t>(size)});
  if (written) return SQLITE_OK;
  return written.error().code == ENOSPC ? SQLITE_FULL : SQLITE_IOERR_WRITE;
}

int sync_file(sqlite3_file* file, int /*flags*/) {
  if (!opened(file).file->sync()) return SQLITE_IOERR_FSYNC;
  if (std::exchange(opened(file).syncs_folder, false)) std::ignore = opened(file).disk->sync_folder(".");
  return SQLITE_OK;
}

int measure_file(sqlite3_file* file, sqlite3_int64* size) {
  const Result<File::Stat> stat = opened(file).file->stat();
  if (!stat) return SQLITE_IOERR_FSTAT;
  *size = static_cast<sqlite3_int64>(stat->size);
  return SQLITE_OK;
}

constexpr sqlite3_io_methods kMethods = [] {
  sqlite3_io_methods methods{};
  methods.iVersion = 1;
  methods.xClose = [](sqlite3_file* file) {
    std::destroy_at(&opened(file));
    return SQLITE_OK;
  };
  methods.xRead = read_file;
  methods.xWrite = write_file;
  methods.xTruncate = [](sqlite3_file* file, sqlite3_int64 size) {
    return opened(file).file->truncate(size) ? SQLITE_OK : SQLITE_IOERR_TRUNCATE;
  };
  methods.xSync = sync_file;
  methods.xFileSize = measure_file;
  methods.xLock = methods.xUnlock = [](sqlite3_file*, int) { return SQLITE_OK; };
  methods.xCheckReservedLock = [](sqlite3_file*, int* reserved) {
    *reserved = 0;
    return SQLITE_OK;
  };
  methods.xFileControl = [](sqlite3_file*, int, void*) { return SQLITE_NOTFOUND; };
  methods.xSectorSize = [](sqlite3_file*) { return kSectorBytes; };
  methods.xDeviceCharacteristics = [](sqlite3_file*) { return SQLITE_IOCAP_POWERSAFE_OVERWRITE; };
  return methods;
}();

int open_file(sqlite3_vfs* vfs, const char* path, sqlite3_file* into, int flags, int* granted) {
  into->pMethods = nullptr;
  if (path == nullptr) return SQLITE_CANTOPEN;
  const bool creates = (flags & SQLITE_OPEN_CREATE) != 0;
  const Result<FileRef> file =
      disk_of(vfs).open(path, creates ? Disk::Open::or_create : Disk::Open::existing);
  if (!file) return SQLITE_CANTOPEN;
  new (into) Opened{{&kMethods}, &disk_of(vfs), *file, creates && (flags & SQLITE_OPEN_MAIN_DB) == 0};
  if (granted != nullptr) *granted = flags;
  return SQLITE_OK;
}

int remove_file(sqlite3_vfs* vfs, const char* path, int durably) {
  if (!disk_of(vfs).remove(path)) return SQLITE_IOERR_DELETE;
  return durably == 0 || disk_of(vfs).sync_folder(".") ? SQLITE_OK : SQLITE_IOERR_DIR_FSYNC;
}

// To SQLite an empty file is no file.
int find_file(sqlite3_vfs* vfs, const char* path, int /*flags*/, int* found) {
  *found = 0;
  const Result<FileRef> file = disk_of(vfs).open(path, Disk::Open::existing);
  if (!file) return file.error().code == ENOENT ? SQLITE_OK : SQLITE_IOERR_ACCESS;
  const Result<File::Stat> stat = (*file)->stat();
  if (!stat) return SQLITE_IOERR_ACCESS;
  *found = stat->size > 0 ? 1 : 0;
  return SQLITE_OK;
}

int full_path(sqlite3_vfs* /*vfs*/, const char* path, int size, char* into) {
  const std::size_t bytes = std::strlen(path) + 1;
  if (std::cmp_greater(bytes, size)) return SQLITE_CANTOPEN;
  std::copy_n(path, bytes, into);
  return SQLITE_OK;
}

}  // namespace

SqliteVfs::SqliteVfs(Disk& disk)
    : name_(fmt::format("disk-{}", static_cast<const void*>(this))), vfs_(*sqlite3_vfs_find(nullptr)) {
  vfs_.zName = name();
  vfs_.pAppData = &disk;
  vfs_.szOsFile = sizeof(Opened);
  vfs_.mxPathname = kMaxPathBytes;
  vfs_.xOpen = open_file;
  vfs_.xDelete = remove_file;
  vfs_.xAccess = find_file;
  vfs_.xFullPathname = full_path;
  sqlite3_vfs_register(&vfs_, 0);
}

}  // namespace ixfs::test
