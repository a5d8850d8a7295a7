// What all the families of operations share: the store, who holds and may do what, and the trace.
// Everything here is guarded by the store's mutex.
#pragma once

#include "cache/store.h"
#include "fusefs/rules/handle.h"
#include "fusefs/rules/kernel.h"
#include "fusefs/rules/snapshots.h"
#include "fusefs/rules/trace.h"
#include "fusefs/rules/views.h"
#include "lockmgr/late_deletes.h"
#include "replication/acknowledger.h"

namespace ixfs {

using Standing = Writers::Standing;

struct Volume {
  // One change that a caller wants to make in a folder.
  struct Act {
    const Caller& caller;
    std::string_view action;  // A literal, for the trace.
    const Inode& folder;
    const std::string& name;
  };

  Volume(Store& store, Processes& processes, Kernel& kernel, Acknowledger& acknowledger)
      : store(store),
        tree(store.tree()),
        indexes(store.indexes()),
        processes(processes),
        kernel(kernel),
        acknowledger(acknowledger),
        writers(processes),
        late_deletes(processes),
        views(store.tree()) {}

  Store& store;
  Tree& tree;
  Indexes& indexes;
  Processes& processes;
  Kernel& kernel;
  Acknowledger& acknowledger;

  LockTable locks;
  Writers writers;
  LateDeletes late_deletes;
  Views views;
  Snapshots snapshots;
  Trace trace;
  std::map<const Inode*, std::list<Handle>> handles;

  [[nodiscard]] bool replica() const { return store.role() == Role::replica; }
  pid_t process_of(const Caller& caller) { return processes.of_thread(caller.thread).pid; }

  // `folder` and `name` say how it was reached, if by name.
  Entry entry(const InodeRef& inode, const Inode* folder = nullptr, const std::string& name = {});

  // Fails with ESTALE, which makes the kernel look again, if its cache led the caller to the wrong folder.
  Status reach(const Caller& caller, const Inode& folder);
  // Whether the caller may give `name` to a file, or take it away. Refusals are traced.
  Result<Standing> may_add(const Act& act, Traits traits);
  Result<Standing> may_remove(const Act& act);
  // Whether the caller may change an inode's attributes, and also its bytes.
  Status may_change(const Caller& caller, const Inode& inode);
  Status may_write(const Caller& caller, const Inode& inode, const Handle* handle);
  // Why no change is taken, when none is.
  [[nodiscard]] const char* why_read_only() const;
  [[nodiscard]] static bool refuses_writes(const Inode& file);

  // What follows from a name's coming or going, once the tree has it.
  void added(const Act& act, Inode& folder, Inode& inode, bool from_elsewhere);
  void removed(const Act& act, Inode& folder, const InodeRef& inode, Traits traits, const Standing& standing);
  // The bytes of a file have changed.
  void written(const Caller& caller, Inode& file);
  void lock_ended(Inode& index, const Writer& writer);
  // The folder and all under it are about to leave their paths.
  void evict_writers(const Act& act, const Inode& folder);
  // Waits until no cut is changing what is published of the folder.
  void await_idle(Store::Lock& lock, const Inode& folder);

  void note(const Act& act, std::string remark = {});
  Failure refuse(const Act& act, int code, const std::string& why);

 private:
  Result<Standing> standing_in(const Act& act);
  Result<Standing> standing_to_remove(const Act& act);
  // Whoever changes a claimed file and is not the engine is copying an index in.
  void note_author(const Caller& caller, Inode& index, bool from_elsewhere);
  void stamp(Inode& folder, Traits traits);
};

}  // namespace ixfs
