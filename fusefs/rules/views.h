// Private views. When a folder is removed or renamed under a live writer, that writer's process goes on
// finding an empty folder at the old path, so that its rollback can list it and let go of the lock. The
// stand-ins for that folder and its removed ancestors are ghosts. Guarded by the store's mutex.
#pragma once

#include "cache/tree/tree.h"
#include "lockmgr/writers.h"

namespace ixfs {

class Views {
 public:
  explicit Views(Tree& tree) : tree_(tree) {}

  // Call while the writer's folder is still where the writer believes it to be.
  void add(const WriterRef& writer, const Inode& folder);
  void end(const WriterRef& writer);
  [[nodiscard]] bool empty() const { return views_.empty(); }

  // The ghost that the process finds under that name, or null if it finds what everyone does.
  [[nodiscard]] InodeRef ghost(pid_t process, const Inode& folder, const std::string& name) const;
  // Whether the name means different things to different processes, so that the kernel must not cache it.
  [[nodiscard]] bool is_private(const Inode& folder, const std::string& name) const;
  // Whether the process should have found a ghost on its way to this real folder.
  [[nodiscard]] bool hides(pid_t process, const Inode& folder) const;
  [[nodiscard]] bool is_ghost(const Inode& inode) const { return place_of(inode).first != nullptr; }

  // The kernel has been told that the ghost was removed, and will not use that inode again.
  void renew(const Inode& ghost);
  // For the ghost of an ancestor, the path down to it and each folder's attributes; otherwise nothing.
  [[nodiscard]] std::vector<std::pair<std::string, Attributes>> ancestry(const Inode& ghost) const;

 private:
  using Path = std::vector<std::string>;

  struct View {
    WriterRef writer;
    Path path;
    std::vector<InodeRef> ghosts;  // One for each part of the path.
  };

  [[nodiscard]] std::pair<const View*, std::size_t> place_of(const Inode& ghost) const;
  [[nodiscard]] Path path_to(const Inode& folder) const;

  Tree& tree_;
  std::vector<View> views_;
};

}  // namespace ixfs
