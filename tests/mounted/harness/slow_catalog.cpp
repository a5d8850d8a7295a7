// Preloaded into a daemon, it delays each sync of the catalog, so that a replica shows every change late.
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstring>

namespace {

constexpr useconds_t kDelayUs = 150'000;

int slowly(long call, int descriptor) {
  std::array<char, 32> link{};
  std::array<char, 4096> path{};
  if (std::snprintf(link.data(), link.size(), "/proc/self/fd/%d", descriptor) > 0 &&
      ::readlink(link.data(), path.data(), path.size() - 1) > 0 &&
      std::strstr(path.data(), "/catalog.db-wal") != nullptr) {
    ::usleep(kDelayUs);
  }
  return static_cast<int>(::syscall(call, descriptor));
}

}  // namespace

extern "C" int fsync(int fd) { return slowly(SYS_fsync, fd); }
extern "C" int fdatasync(int fildes) { return slowly(SYS_fdatasync, fildes); }
