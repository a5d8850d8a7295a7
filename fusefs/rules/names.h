// The operations on names. Any thread, though changes to one folder must come one at a time, as the kernel
// sends them. Checking modes against the caller is the kernel's job too.
#pragma once

#include "fusefs/rules/volume.h"

namespace ixfs {

class Names {
 public:
  struct Listed {
    std::string name;
    std::uint64_t number;
    mode_t type;
  };
  using Listing = std::vector<Listed>;

  struct NewInode {
    mode_t mode = 0;
    std::uint32_t device = 0;
    std::string target{};
  };

  explicit Names(Volume& volume) : volume_(volume) {}

  Result<Entry> lookup(const Caller& caller, const InodeRef& folder, const std::string& name);
  // The folder at one moment, with "." and "..".
  Result<Listing> list(const Caller& caller, const InodeRef& folder);
  // To open a folder. Gives what to list if the folder is replaced before it is read.
  Result<Listing> open_folder(const Caller& caller, const InodeRef& folder);

  Result<Entry> make(const Caller& caller, const InodeRef& folder, const std::string& name,
                     const NewInode& what);
  Result<Entry> link(const Caller& caller, const InodeRef& inode, const InodeRef& folder,
                     const std::string& name);
  Status unlink(const Caller& caller, const InodeRef& folder, const std::string& name);
  Status remove_folder(const Caller& caller, const InodeRef& folder, const std::string& name);
  // `flags` are those of renameat2.
  Status rename(const Caller& caller, const InodeRef& from, const std::string& name, const InodeRef& to,
                const std::string& new_name, unsigned flags);

  // For Files::create, with the store's mutex.
  Result<InodeRef> make_locked(const Caller& caller, Inode& folder, const std::string& name,
                               const NewInode& what);

 private:
  struct Move;

  [[nodiscard]] static Listing listing_of(const Inode& folder);
  Status revive_ancestors(const Inode& ghost);
  InodeRef make_lock_file(Inode& folder, const std::string& name, const Attributes& attributes);
  void drop_link(Inode& folder, const std::string& name);

  Status check(Move& move);
  void carry_out(const Move& move);

  Volume& volume_;
};

}  // namespace ixfs
