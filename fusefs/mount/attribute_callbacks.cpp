// libfuse's callbacks for attributes, extended attributes and the filesystem's own figures.
#include "fusefs/mount/adapter.h"

namespace ixfs {
namespace {

void get_attributes(const Call& call, fuse_ino_t id, fuse_file_info* /*info*/) {
  call.reply_attributes(call.fs().metadata.get(call.inode(id)));
}

void set_attributes(const Call& call, fuse_ino_t id, struct stat* to, int which, fuse_file_info* info) {
  const auto has = [&](int flag) { return (which & flag) != 0; };
  const WallTime now = call.fs().volume.store().clock().wall();
  Metadata::Update change;
  if (has(FUSE_SET_ATTR_MODE)) change.mode = to->st_mode;
  if (has(FUSE_SET_ATTR_UID)) change.uid = to->st_uid;
  if (has(FUSE_SET_ATTR_GID)) change.gid = to->st_gid;
  if (has(FUSE_SET_ATTR_SIZE)) change.size = to->st_size;
  if (has(FUSE_SET_ATTR_ATIME))
    change.accessed = has(FUSE_SET_ATTR_ATIME_NOW) ? now : from_timespec(to->st_atim);
  if (has(FUSE_SET_ATTR_MTIME))
    change.modified = has(FUSE_SET_ATTR_MTIME_NOW) ? now : from_timespec(to->st_mtim);
  const InodeRef inode = call.inode(id);
  const Handle* handle = info != nullptr && inode->content ? &call.handle(info) : nullptr;
  const Result<Entry> changed = call.fs().metadata.set(call.caller(), inode, change, handle);
  if (changed && change.size && call.recorder() != nullptr) call.recorder()->note_size(id, *change.size);
  call.reply_attributes(changed);
}

void read_link(const Call& call, fuse_ino_t id) {
  const Result<std::string> target = call.fs().metadata.link_target(call.inode(id));
  if (!target) return call.refuse(target.error());
  fuse_reply_readlink(call.request(), target->c_str());
}

void access(const Call& call, fuse_ino_t id, int mask) {
  call.reply(call.fs().metadata.access(call.inode(id), mask));
}

void measure(const Call& call, fuse_ino_t /*id*/) {
  Result<struct statvfs> space = call.fs().volume.store().disk().space();
  if (!space) return call.refuse(space.error());
  space->f_namemax = kMaxNameBytes;
  fuse_reply_statfs(call.request(), &*space);
}

// A size of 0 asks how large a buffer must be.
void reply_value(const Call& call, const Result<std::string>& value, std::size_t size) {
  if (!value) return call.refuse(value.error());
  if (size == 0) {
    fuse_reply_xattr(call.request(), value->size());
  } else if (size < value->size()) {
    call.reply(fail(ERANGE));
  } else {
    fuse_reply_buf(call.request(), value->data(), value->size());
  }
}

std::optional<std::string> control_name(std::string_view name) {
  if (!name.starts_with(Control::kPrefix)) return std::nullopt;
  return std::string(name.substr(Control::kPrefix.size()));
}

void get_xattr(const Call& call, fuse_ino_t id, const char* name, std::size_t size) {
  const std::optional<std::string> control = control_name(name);
  if (!control) return reply_value(call, call.fs().metadata.get_xattr(call.inode(id), name), size);
  const auto reply = [call, size](const Result<std::string>& value) {
    // A report may grow between the question of its size and the read, and getfattr does not ask twice.
    if (value && size == 0) return reply_value(call, std::string(Control::kMaxValueBytes, ' '), size);
    reply_value(call, value, size);
  };
  const auto interrupted = [call] { return call.interrupted(); };
  call.control().get({call.inode(id), *control, call.allow_interrupt(), interrupted, reply, call.caller()});
}

void list_xattrs(const Call& call, fuse_ino_t id, std::size_t size) {
  std::string names;
  for (const std::string& name : call.fs().metadata.list_xattrs(call.inode(id)))
    names.append(name).push_back('\0');
  reply_value(call, names, size);
}

void set_xattr(const Call& call, fuse_ino_t id, const char* name, const char* bytes, std::size_t size,
               int flags) {
  const std::string value(bytes, size);
  const std::optional<std::string> control = control_name(name);
  call.reply(control ? call.control().set(call.caller(), call.inode(id), *control, value)
                     : call.fs().metadata.set_xattr(call.caller(), call.inode(id), name, value, flags));
}

void remove_xattr(const Call& call, fuse_ino_t id, const char* name) {
  call.reply(call.fs().metadata.set_xattr(call.caller(), call.inode(id), name, std::nullopt, 0));
}

}  // namespace

void add_attribute_callbacks(fuse_lowlevel_ops& ops) {
  ops.getattr = callback<get_attributes>;
  ops.setattr = callback<set_attributes>;
  ops.readlink = callback<read_link>;
  ops.access = callback<access>;
  ops.statfs = callback<measure>;
  ops.getxattr = callback<get_xattr>;
  ops.listxattr = callback<list_xattrs>;
  ops.setxattr = callback<set_xattr>;
  ops.removexattr = callback<remove_xattr>;
}

}  // namespace ixfs
