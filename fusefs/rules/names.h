// The operations that make and remove names. Any thread, though changes to one folder must come one at
// a time, as the kernel sends them. Checking modes against the caller is the kernel's job too.
#pragma once

#include "fusefs/rules/index_locks.h"
#include "fusefs/rules/name_effects.h"

namespace ixfs {

class Names {
 public:
  struct NewInode {
    mode_t mode = 0;
    std::uint32_t device = 0;
    std::string target{};
  };

  Names(Volume& volume, IndexLocks& index_locks, Writers& writers, LocalWrites& local_writes,
        Authority& authority, Commits& commits)
      : volume_(volume),
        index_locks_(index_locks),
        writers_(writers),
        local_writes_(local_writes),
        authority_(authority),
        commits_(commits) {}

  Result<Entry> make(const Caller& caller, const InodeRef& folder, const std::string& name,
                     const NewInode& what);
  Result<Entry> link(const Caller& caller, const InodeRef& inode, const InodeRef& folder,
                     const std::string& name);
  Status unlink(const Caller& caller, const InodeRef& folder, const std::string& name);
  Status remove_folder(const Caller& caller, const InodeRef& folder, const std::string& name);

  // For the opener.
  Result<InodeRef> make_locked(const Caller& caller, Inode& folder, const std::string& name,
                               const NewInode& what) WITH_STORE_MUTEX;
  // Gives the one name of a published write-once file to a new, empty file.
  Status start_afresh(const Caller& caller, const InodeRef& file) WITH_STORE_MUTEX;

 private:
  Result<Entry> try_link(const Caller& caller, const InodeRef& inode, const InodeRef& folder,
                         const std::string& name);
  Result<InodeRef> make_inode(const Caller& caller, Inode& folder, const std::string& name,
                              const NewInode& what) WITH_STORE_MUTEX;
  Status make_missing_folders(const Caller& caller, const Inode& stand_in) WITH_STORE_MUTEX;

  Volume& volume_;
  IndexLocks& index_locks_;
  Writers& writers_;
  LocalWrites& local_writes_;
  Authority& authority_;
  Commits& commits_;
  NameEffects effects_{volume_, writers_, commits_};
};

}  // namespace ixfs
