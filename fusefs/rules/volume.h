// The mounted volume as every operation meets it: the store beneath, the kernel and the callers above, the
// replicas that it must wait for, and the trace of what was done.
#pragma once

#include "cache/store.h"
#include "fusefs/rules/change.h"
#include "fusefs/rules/kernel.h"
#include "fusefs/rules/trace.h"
#include "fusefs/rules/unsaved_changes.h"
#include "replication/state/acknowledger.h"

namespace ixfs {

class Volume {
 public:
  Volume(Store& store, Processes& processes, Kernel& kernel, Acknowledger& acknowledger)
      : store_(store), processes_(processes), kernel_(kernel), acknowledger_(acknowledger) {}

  Store& store() { return store_; }
  Processes& processes() { return processes_; }
  Kernel& kernel() { return kernel_; }
  Acknowledger& acknowledger() { return acknowledger_; }
  [[nodiscard]] bool replica() const { return store_.role() == Role::replica; }
  pid_t process_of(const Caller& caller) { return processes_.of_thread(caller.thread).pid; }

  Tree& tree() WITH_STORE_MUTEX { return store_.tree(); }
  Indexes& indexes() WITH_STORE_MUTEX { return store_.indexes(); }
  Trace& trace() WITH_STORE_MUTEX { return trace_; }
  UnsavedChanges& unsaved_changes() WITH_STORE_MUTEX { return unsaved_changes_; }

  // What the kernel is told of an inode.
  Entry entry(const InodeRef& inode) WITH_STORE_MUTEX;
  // Waits until no checkpoint is changing what is published of the folder.
  void await_idle(StoreLock& lock, const Inode& folder) WITH_STORE_MUTEX;
  // Adds the change to its folder's trace. A remark makes it notable.
  void note(const Change& change, std::string remark = {}) WITH_STORE_MUTEX;
  // For UnsavedChanges: the change has been made; and which have been saved since. The second is as
  // Store::tick.
  void note_unsaved(const Change& change) WITH_STORE_MUTEX;
  Instant follow_saves() WITH_STORE_MUTEX;

 private:
  Store& store_;
  Processes& processes_;
  Kernel& kernel_;
  Acknowledger& acknowledger_;
  Trace trace_ ABSL_GUARDED_BY(kStoreMutex);
  UnsavedChanges unsaved_changes_ ABSL_GUARDED_BY(kStoreMutex);
};

// Fails with ESTALE, which makes the kernel look again, if its cache led the caller to a replaced folder.
Status check_current(const Inode& folder);

// Whether it is a published write-once file.
bool refuses_writes(const Inode& file);

// Whether a name with those traits, and the file that has it if any, hold part of an index and say nothing of
// its commits.
bool is_data_file(std::string_view name, Traits traits, const Inode* file);
// As messages name a process.
std::string text_of(const Process& process);

}  // namespace ixfs
