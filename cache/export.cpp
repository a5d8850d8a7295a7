#include "cache/export.h"

#include <fcntl.h>
#include <sys/xattr.h>

#include <array>

#include "cache/disk/descriptor.h"
#include "cache/disk/posix_disk.h"
#include "cache/objects/scrubber.h"
#include "cache/text.h"

namespace ixfs {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t kCopyBytes = 1 << 20;

Status copy_bytes(Content& content, const fs::path& path) {
  Descriptor fd(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!fd) return fail_call("create", printable(path.native()));
  const FileRef file = posix_file(std::move(fd), printable(path.native()));
  std::string buffer;
  for (const Extent& extent : TRY(content.extents(0, content.size()))) {
    for (std::uint64_t at = extent.offset; at < extent.end(); at += kCopyBytes) {
      buffer.resize(std::min(kCopyBytes, extent.end() - at));
      TRY(content.read(at, buffer));
      TRY(file->write(at, buffer));
    }
  }
  return file->truncate(content.size());
}

Status copy_attributes(const Attributes& attributes, const fs::path& path) {
  const std::string name = printable(path.native());
  if (attributes.extras) {
    for (const auto& [key, value] : attributes.extras->xattrs) {
      if (::lsetxattr(path.c_str(), key.c_str(), value.data(), value.size(), 0) != 0 && errno != ENOTSUP) {
        return fail_call("set an extended attribute of", name);
      }
    }
  }
  // As with cp -a, a user who cannot give files away gets them as their own, and without set-id bits.
  const bool owned = ::lchown(path.c_str(), attributes.uid, attributes.gid) == 0;
  const mode_t mode = attributes.mode & (owned ? ALLPERMS : ACCESSPERMS | S_ISVTX);
  if (!S_ISLNK(attributes.mode) && ::chmod(path.c_str(), mode) != 0)
    return fail_call("set the mode of", name);
  const std::array times{to_timespec(attributes.accessed), to_timespec(attributes.modified)};
  if (::utimensat(AT_FDCWD, path.c_str(), times.data(), AT_SYMLINK_NOFOLLOW) != 0) {
    return fail_call("set the times of", name);
  }
  return {};
}

class Exporter {
 public:
  explicit Exporter(Store& store) : store_(store) {}

  Result<Exported> run(const fs::path& destination) && {
    folders_.emplace_back(store_.tree().root().get(), destination);
    // The list grows as it is walked.
    for (std::size_t next = 0; next < folders_.size();) {
      const auto [folder, path] = folders_[next++];
      for (const auto& [name, inode] : folder->folder->entries) TRY(write(*inode, path / name));
    }
    // Deepest first, since a folder's mode may shut us out and its time changes as it is filled.
    for (const auto& [folder, path] : std::views::reverse(folders_))
      TRY(copy_attributes(folder->attributes, path));
    const Descriptor fd(::open(destination.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!fd || ::syncfs(fd.get()) != 0) return fail_call("sync", printable(destination.native()));
    return std::move(exported_);
  }

 private:
  Status write(Inode& inode, const fs::path& path) {
    const auto made = [&](int result) {
      return result == 0 ? Status() : fail_call("make", printable(path.native()));
    };
    const Attributes& attributes = inode.attributes;
    if (inode.folder) {
      folders_.emplace_back(&inode, path);
      return made(::mkdir(path.c_str(), S_IRWXU));
    }
    if (const auto first = linked_.find(&inode); first != linked_.end()) {
      return made(::link(first->second.c_str(), path.c_str()));
    }
    if (inode.content) {
      if (!intact(inode)) return {};
      TRY(copy_bytes(*inode.content, path));
      exported_.bytes += inode.content->size();
    } else if (S_ISLNK(attributes.mode)) {
      TRY(made(::symlink(attributes.extras->target.c_str(), path.c_str())));
    } else {
      TRY(made(::mknod(path.c_str(), attributes.mode & S_IFMT, attributes.device)));
    }
    ++exported_.files;
    if (inode.links.size() > 1) linked_[&inode] = path;
    return copy_attributes(attributes, path);
  }

  bool intact(const Inode& file) {
    for (const Span& span : file.content->peek().spans) {
      if (Scrubber::check(store_.objects(), span.object)) continue;
      Problem damage = store_.objects().damage().at(span.object->id());
      damage.path = path_of(file);
      exported_.left_out.push_back(std::move(damage));
      return false;
    }
    return true;
  }

  Store& store_;
  Exported exported_;
  std::vector<std::pair<Inode*, fs::path>> folders_;
  std::map<const Inode*, fs::path> linked_;
};

}  // namespace

Result<Exported> export_tree(Store& store, const fs::path& destination) {
  const std::string name = printable(destination.native());
  std::error_code error;
  fs::create_directories(destination, error);
  const bool empty = !error && fs::is_empty(destination, error);
  if (error) return fail(error.value(), "cannot make {}: {}", name, error.message());
  if (!empty) return fail(ENOTEMPTY, "{} is not empty: give a new or an empty folder", name);
  return Exporter(store).run(destination);
}

}  // namespace ixfs
