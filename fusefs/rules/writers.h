// Keeps the writer sessions in step with what happens to locks, folders and the node's role, and across a
// restart.
#pragma once

#include "fusefs/rules/stand_ins.h"
#include "fusefs/rules/volume.h"
#include "lockmgr/late_deletes.h"

namespace ixfs {

class Writers {
 public:
  // State that is saved across a restart of the daemon. It needs no fsync, because a crash of the host also
  // kills every writer.
  struct Note {
    std::string saved;
    std::function<void(const std::string&)> save;
  };

  Writers(Volume& volume, LockTable& lock_table)
      : volume_(volume),
        lock_table_(lock_table),
        sessions_(volume.processes()),
        late_deletes_(volume.processes()),
        stand_ins_(volume.store().names()),
        role_(volume.store().role()) {}

  // Takes over from the daemon's last run, whose sessions are revoked. `device` is this mount's.
  void resume(dev_t device, const Note& sessions, const Note& late_deletes) WITH_STORE_MUTEX;

  // Takes over a session from the last daemon of this same mount.
  SessionRef take_over(WriterSession session, bool holds_lock) WITH_STORE_MUTEX;
  void fence_all(const std::string& cause) WITH_STORE_MUTEX;

  Actor actor(const Inode& folder, const Caller& caller) WITH_STORE_MUTEX;
  [[nodiscard]] SessionRef holder(const Inode& folder) const WITH_STORE_MUTEX {
    return sessions_.holder(folder_id(folder));
  }
  [[nodiscard]] const WriterSessions& sessions() const WITH_STORE_MUTEX { return sessions_; }
  StandIns& stand_ins() WITH_STORE_MUTEX { return stand_ins_; }
  // Whether any caller has come from outside the daemon's pid namespace.
  [[nodiscard]] bool has_unseen_callers() const WITH_STORE_MUTEX { return has_unseen_callers_; }

  // The locks on the folder's lock file have changed, or a handle of that file has been closed.
  void follow_locks(Inode& folder) WITH_STORE_MUTEX;
  void closed(const Handle& lock_file) WITH_STORE_MUTEX;
  // `move` takes these folders from their paths, which displaces the sessions in and under them.
  void move_folders(const Change& change, const std::vector<InodeRef>& folders,
                    const std::function<void()>& move) WITH_STORE_MUTEX;
  void made_folder(const Caller& caller, const Inode& folder) WITH_STORE_MUTEX;
  // If the node has stopped taking changes or has been promoted, revokes every session and frees its lock.
  void follow_role() WITH_STORE_MUTEX;
  // Revokes the session of the index that `inode` is or lies in, and only then frees its lock.
  Status break_lock(const Caller& caller, const InodeRef& inode);
  // The same for every index at or under that folder.
  void fence_under(const Inode& top, const std::string& cause) WITH_STORE_MUTEX;
  // It keeps its lock.
  void revoke(const SessionRef& session, const std::string& cause) WITH_STORE_MUTEX {
    StoreLock::assert_whole();
    sessions_.revoke(session, cause);
  }

  void note_committer(const Inode& folder, const Caller& caller) WITH_STORE_MUTEX;
  // Around a commit, and what became of it.
  void begin_commit(const std::string& path, pid_t process) WITH_STORE_MUTEX {
    late_deletes_.begin_commit(path, process);
  }
  void end_commit(const std::string& path, pid_t process) WITH_STORE_MUTEX {
    late_deletes_.end_commit(path, process);
  }
  void committed(const Change& commit) WITH_STORE_MUTEX;
  void unacknowledged(const Change& commit, const std::string& cause) WITH_STORE_MUTEX;

  void note_refused_delete(const Change& change) WITH_STORE_MUTEX;
  // Whether the caller may be retrying a delete from before it was fenced, of a name that is now another's.
  [[nodiscard]] bool is_late_delete(const Change& change, const Actor& actor) const WITH_STORE_MUTEX;

  void all_answered() WITH_STORE_MUTEX { late_deletes_.all_answered(); }
  Instant tick() WITH_STORE_MUTEX { return late_deletes_.tick() ? kSoon : kNever; }

 private:
  void begin(Inode& folder, const Lock& lock) WITH_STORE_MUTEX;
  void end(const SessionRef& session) WITH_STORE_MUTEX;
  void fence(const SessionRef& session, const std::string& cause) WITH_STORE_MUTEX;
  void warn_and_fence(const SessionRef& session, const std::string& cause) WITH_STORE_MUTEX;
  void take_lock(Inode& folder, const SessionRef& session, const std::string& cause) WITH_STORE_MUTEX;
  void lock_ended(Inode& folder) WITH_STORE_MUTEX;
  [[nodiscard]] bool has_closed(const WriterSession& inherited) const WITH_STORE_MUTEX;
  // True if there were any.
  bool end_inherited(const std::string& path,
                     const std::function<bool(const WriterSession&)>& choose) WITH_STORE_MUTEX;
  void distrust_if_inherited(const WriterSession& session) WITH_STORE_MUTEX;
  void save() const WITH_STORE_MUTEX;

  Volume& volume_;
  LockTable& lock_table_;
  WriterSessions sessions_ ABSL_GUARDED_BY(kStoreMutex);
  mutable Mutex between_stripes_;  // For the two calls on deletes, for which a stripe is enough.
  LateDeletes late_deletes_ ABSL_GUARDED_BY(kStoreMutex);
  StandIns stand_ins_ ABSL_GUARDED_BY(kStoreMutex);
  dev_t device_ ABSL_GUARDED_BY(kStoreMutex) = 0;
  std::function<void(const std::string&)> save_ ABSL_GUARDED_BY(kStoreMutex);
  Role role_ ABSL_GUARDED_BY(kStoreMutex);
  std::uint64_t write_generation_ ABSL_GUARDED_BY(kStoreMutex) = 0;
  bool has_unseen_callers_ ABSL_GUARDED_BY(kStoreMutex) = false;
};

}  // namespace ixfs
