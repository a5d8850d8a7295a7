#include "fusefs/rules/metadata.h"

#include <sys/xattr.h>
#include <unistd.h>

namespace ixfs {

Entry Metadata::get(const InodeRef& inode) {
  const StoreLock lock = index_locks_.for_file(*inode);
  return volume_.entry(inode);
}

Result<Entry> Metadata::set(const Caller& caller, const InodeRef& inode, const Update& update,
                            const Handle* handle) {
  if (update.size) TRY(files_.truncate(caller, inode, *update.size, handle));
  const StoreLock lock = volume_.store().lock();
  if (!update.size) TRY(authority_.authorise(Change::of_file(Change::Kind::set_attributes, caller, inode)));
  // Or writes that the kernel has made would later be taken for new ones, and move the time that is set here.
  TRY(volume_.tree().refresh(*inode));

  Attributes& attributes = inode->attributes;
  // A chown that names no owner, or a write by someone who may not keep set-id bits, comes as an empty
  // change.
  const bool empty = !update.mode && !update.size && !update.accessed && !update.modified;
  if ((update.uid || update.gid || empty) && !inode->folder)
    attributes.mode = without_set_id(attributes.mode);
  if (update.mode) attributes.mode = (attributes.mode & S_IFMT) | (*update.mode & ALLPERMS);
  attributes.uid = update.uid.value_or(attributes.uid);
  attributes.gid = update.gid.value_or(attributes.gid);
  attributes.accessed = update.accessed.value_or(attributes.accessed);
  attributes.modified = update.modified.value_or(attributes.modified);
  attributes.changed = volume_.store().clock().wall();
  volume_.tree().touch(*inode);
  volume_.note_unsaved(Change::of_file(Change::Kind::set_attributes, caller, inode));
  return volume_.entry(inode);
}

Result<std::string> Metadata::link_target(const InodeRef& inode) {
  const StoreLock lock = volume_.store().lock();
  if (!S_ISLNK(inode->attributes.mode)) return fail(EINVAL);
  return inode->attributes.extras->target;
}

Status Metadata::access(const InodeRef& inode, int mask) {
  const StoreLock lock = volume_.store().lock();
  const mode_t mode = inode->attributes.mode;
  if ((mask & X_OK) != 0 && !inode->folder && (mode & (S_IXUSR | S_IXGRP | S_IXOTH)) == 0)
    return fail(EACCES);
  return {};
}

Result<std::string> Metadata::get_xattr(const InodeRef& inode, const std::string& name) {
  const StoreLock lock = index_locks_.for_file(*inode);
  const Shared<Extras>& extras = inode->attributes.extras;
  if (!extras || !extras->xattrs.contains(name)) return fail(ENODATA);
  return extras->xattrs.at(name);
}

std::vector<std::string> Metadata::list_xattrs(const InodeRef& inode) {
  const StoreLock lock = volume_.store().lock();
  if (!inode->attributes.extras) return {};
  const auto names = std::views::keys(inode->attributes.extras->xattrs);
  return {names.begin(), names.end()};
}

Status Metadata::set_xattr(const Caller& caller, const InodeRef& inode, const std::string& name,
                           std::optional<std::string_view> value, int flags) {
  if (!name.starts_with("user.")) return fail(EOPNOTSUPP);
  if (name == "user.") return fail(EINVAL);
  const StoreLock lock = volume_.store().lock();
  TRY(authority_.authorise(Change::of_file(Change::Kind::set_attributes, caller, inode)));
  Extras extras = inode->attributes.extras ? *inode->attributes.extras : Extras{};
  const bool existed = extras.xattrs.erase(name) > 0;
  if (existed && (flags & XATTR_CREATE) != 0) return fail(EEXIST);
  if (!existed && (!value || (flags & XATTR_REPLACE) != 0)) return fail(ENODATA);
  if (value) extras.xattrs[name] = *value;
  if (extras.xattr_bytes() > kMaxXattrBytes) return fail(ENOSPC);

  inode->attributes.extras = extras == Extras{} ? Shared<Extras>() : Shared(std::move(extras));
  inode->attributes.changed = volume_.store().clock().wall();
  volume_.tree().touch(*inode);
  volume_.note_unsaved(Change::of_file(Change::Kind::set_attributes, caller, inode));
  return {};
}

}  // namespace ixfs
