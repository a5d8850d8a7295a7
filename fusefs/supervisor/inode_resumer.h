// Gives each node id that the kernel holds an inode again. Most are found in the tree that the catalog
// describes. A file with an entry of its own gets that entry's bytes and names. Whatever is left is *stale*:
// calls on it fail with ESTALE, which has the kernel look its path up afresh. Needs the store's mutex
// throughout.
#pragma once

#include "fusefs/mount/kernel_tables.h"
#include "fusefs/rules/filesystem.h"
#include "fusefs/supervisor/inheritance.h"

namespace ixfs {

namespace handover {
class File;
class Node;
}  // namespace handover

class InodeResumer {
 public:
  InodeResumer(const Inheritance& inherited, Filesystem& filesystem, Nodes& nodes)
      : inherited_(inherited), filesystem_(filesystem), store_(filesystem.volume.store()), nodes_(nodes) {}

  void resume_inodes() WITH_STORE_MUTEX;
  // Once the locks are back.
  void resume_databases(StoreLock& lock) WITH_STORE_MUTEX;
  void resume_retired_names() WITH_STORE_MUTEX;
  void invalidate_kernel() WITH_STORE_MUTEX;

  // Null if it is stale.
  [[nodiscard]] InodeRef at(std::uint64_t node) const;
  // Whether its holder must be told that what it wrote is lost.
  [[nodiscard]] bool lost_changes(const Handle& handle) const WITH_STORE_MUTEX;

 private:
  // A database, with the bytes that it was not given: on the primary the catalog's, and on a replica its
  // readers'.
  struct Database {
    InodeRef inode;
    Record other;
    InodeState state;
    bool has_image = false;
  };

  void resume_node(std::uint64_t id, const handover::Node& node) WITH_STORE_MUTEX;
  InodeRef find(const handover::Node& node) WITH_STORE_MUTEX;
  InodeRef find_closed(std::uint64_t id, const handover::Node& node) WITH_STORE_MUTEX;
  InodeRef resume_file(const handover::File& entry, const handover::Node& node) WITH_STORE_MUTEX;
  InodeRef resume_on_primary(const handover::File& entry, const Record& record) WITH_STORE_MUTEX;
  InodeRef resume_on_replica(const handover::File& entry, const Record& record) WITH_STORE_MUTEX;
  void take_bytes(Inode& file, const handover::File& entry, const Record& record) WITH_STORE_MUTEX;
  InodeRef make_file(const handover::File& entry, Record record) WITH_STORE_MUTEX;
  [[nodiscard]] Inode* folder_of(const handover::File::Link& link) const WITH_STORE_MUTEX;
  bool give_names(const InodeRef& inode, const handover::File& entry) WITH_STORE_MUTEX;
  void resume_database(StoreLock& lock, const Database& database) WITH_STORE_MUTEX;
  // Absent if it cannot be read. `whole` says whether all its bytes are still here.
  std::optional<Record> decode(const std::string& bytes, bool& whole);

  const Inheritance& inherited_;
  Filesystem& filesystem_;
  Store& store_;
  Nodes& nodes_;
  std::unordered_map<std::uint64_t, InodeRef> inodes_;  // By node id.
  std::vector<Database> databases_;
  std::set<const Inode*> lost_;
  // Databases, of whose connections only the one with the write lock has lost anything.
  std::set<const Inode*> rolled_back_;
};

}  // namespace ixfs
