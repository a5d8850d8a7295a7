// Makes the live tree show records that the catalog already has: at start-up, on a replica, and for pins.
// It cannot fail, and runs under the store's mutex, so readers see all of the change or none.
#pragma once

#include "cache/commit/indexes.h"
#include "cache/kernel_cache.h"

namespace ixfs {

class Mirror {
 public:
  Mirror(Tree& tree, Indexes& indexes, Retired& retired, KernelCache& kernel)
      : tree_(tree), indexes_(indexes), retired_(retired), kernel_(kernel) {}

  void show(const Changes& changes) &&;
  // Shows the record that a database's readers had held up.
  void catch_up(Inode& database) && { update(database, RecordRef(database.postponed)); }

 private:
  // A name that no longer leads to the inode that it did.
  struct Departure {
    InodeRef folder;
    std::string name;
    InodeRef inode;
    Traits traits;
    Incarnation incarnation;
  };

  void depart(const Changes& changes);
  void arrive(const Changes& changes);
  void settle(const Departure& departure);
  InodeRef inode_for(const RecordRef& record);
  void update(Inode& inode, const RecordRef& record);

  Tree& tree_;
  Indexes& indexes_;
  Retired& retired_;
  KernelCache& kernel_;
  std::vector<Departure> departures_;
  // Inodes that may have no name just now, by number and by whether they are folders.
  std::map<std::pair<InodeNumber, bool>, InodeRef> loose_;
};

}  // namespace ixfs
