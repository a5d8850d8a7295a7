#include "fusefs/mount/request_filter.h"

#include <linux/fuse.h>

#include "cache/base/log.h"

namespace ixfs {
namespace {

// From Linux 6.9's <linux/fuse.h>.
constexpr std::uint64_t kResentBit = 1ULL << 63U;
constexpr std::uint32_t kHasResend = 1U << (39U - 32U);  // In the INIT request's second word of flags.
constexpr std::int32_t kNotifyResend = 7;

thread_local std::uint64_t request_in_hand = 0;

// The other requests on a stale node are refused by the rules, or only let go of it.
bool reads_or_sets_inode(std::uint32_t opcode) {
  constexpr std::array kOpcodes{FUSE_GETATTR,  FUSE_SETATTR,   FUSE_READLINK,    FUSE_OPEN,    FUSE_ACCESS,
                                FUSE_GETXATTR, FUSE_LISTXATTR, FUSE_REMOVEXATTR, FUSE_SETXATTR};
  return std::ranges::count(kOpcodes, opcode) > 0;
}

}  // namespace

bool RequestFilter::kernel_resends(std::string_view greeting) {
  fuse_init_in init{};
  greeting.substr(sizeof(fuse_in_header)).copy(reinterpret_cast<char*>(&init), sizeof init);
  return (init.flags & FUSE_INIT_EXT) != 0 && (init.flags2 & kHasResend) != 0;
}

void RequestFilter::take_over(const Inheritance& inherited,
                              std::unordered_map<std::uint64_t, Handle*> opened) {
  after_crash_ = !inherited.planned;
  stays_replica_ = inherited.stays_replica;
  opened_ = std::move(opened);
  for (const auto& [request, nothing] : inherited.of(SharedLog::Kind::attempt)) tried_twice_.insert(request);
  const fuse_out_header notice{sizeof notice, kNotifyResend, 0};
  if (::write(fuse_session_fd(session_), &notice, sizeof notice) < 0)
    log::error("the kernel does not send the unanswered requests again: {}",
               std::generic_category().message(errno));
}

std::uint64_t RequestFilter::current_request() { return request_in_hand & ~kResentBit; }

Handle* RequestFilter::earlier_handle() const {
  const auto found = (request_in_hand & kResentBit) != 0 ? opened_.find(current_request()) : opened_.end();
  return found != opened_.end() ? found->second : nullptr;
}

// An open or a create is repeated only if it made no handle, and a lock that is taken twice is held once.
bool RequestFilter::may_repeat(std::uint32_t opcode, std::uint64_t node) const {
  switch (opcode) {
    case FUSE_WRITE:
    case FUSE_SETATTR:
    case FUSE_FALLOCATE: {
      // SQLite's readers set the size of a wal-index, which comes to the same however often it is done.
      const InodeRef file = nodes_.get(node);
      const StoreLock lock = store_.lock();
      return stays_replica_ || (file->state.ephemeral() && file->linked() &&
                                file->links.front().name.ends_with(kWalIndexSuffix));
    }
    case FUSE_MKNOD:
    case FUSE_MKDIR:
    case FUSE_SYMLINK:
    case FUSE_LINK:
    case FUSE_UNLINK:
    case FUSE_RMDIR:
    case FUSE_RENAME:
    case FUSE_RENAME2: return stays_replica_;
    case FUSE_SETXATTR:
    case FUSE_REMOVEXATTR: return false;
    default: return true;
  }
}

void RequestFilter::refuse(std::uint64_t unique, int code) const {
  const fuse_out_header reply{sizeof reply, -code, unique};
  std::ignore = ::write(fuse_session_fd(session_), &reply, sizeof reply);  // Its caller may have gone.
}

void RequestFilter::process(RequestBuffer& buffer) {
  const fuse_in_header header = *static_cast<const fuse_in_header*>(buffer.mem);
  request_in_hand = header.unique;
  if (reads_or_sets_inode(header.opcode) && nodes_.is_stale(header.nodeid))
    return refuse(header.unique, ESTALE);
  const bool doubtful = after_crash_ && (header.unique & kResentBit) != 0 && header.opcode != FUSE_INTERRUPT;
  if (!doubtful) return fuse_session_process_buf(session_, &buffer);

  const std::uint64_t request = current_request();
  if (tried_twice_.contains(request)) {
    log::error("a request of pid {}, with opcode {}, is failed: the daemon crashed twice while answering it",
               header.pid, header.opcode);
    refuse(header.unique, EIO);
  } else if (may_repeat(header.opcode, header.nodeid)) {
    log_.put(SharedLog::Kind::attempt, request, {});
    fuse_session_process_buf(session_, &buffer);
  } else {
    refuse(header.unique, EIO);
  }
  log_.erase(SharedLog::Kind::attempt, request);
}

}  // namespace ixfs
