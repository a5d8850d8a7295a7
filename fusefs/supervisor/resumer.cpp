#include "fusefs/supervisor/resumer.h"

#include "fusefs/supervisor/entries.h"
#include "fusefs/supervisor/inode_resumer.h"

namespace ixfs {
namespace {

constexpr const char* kCrashCause = "the daemon crashed, and what it had not synced is lost";
constexpr const char* kRoleCause = "this node's role changed while its daemon was replaced";

class Resumer {
 public:
  using Kind = SharedLog::Kind;

  Resumer(const Inheritance& inherited, Filesystem& filesystem, KernelTables& tables)
      : inherited_(inherited),
        filesystem_(filesystem),
        store_(filesystem.volume.store()),
        tables_(tables),
        inodes_(inherited, filesystem, tables.nodes) {}

  // Each handle, with its entry.
  using Handles = std::map<HandleId, std::pair<Handle*, handover::Handle>>;

  Handles run(StoreLock& lock) && WITH_STORE_MUTEX {
    inodes_.resume_inodes();
    inodes_.resume_retired_names();
    for (const auto& [id, bytes] : inherited_.of(Kind::handle))
      resume_handle(HandleId{id}, parse_entry<handover::Handle>(bytes));
    for (const auto& [id, bytes] : inherited_.of(Kind::listing)) {
      const auto entry = parse_entry<handover::Listing>(bytes);
      tables_.open_folders.resume(id, {listing_of(entry), entry.taken()});
    }
    resume_locks();
    resume_writers();
    inodes_.resume_databases(lock);
    for (const auto& [id, handle] : handles_) resume_session(*handle.first, handle.second);
    resume_unsaved_changes();
    inodes_.invalidate_kernel();
    return std::move(handles_);
  }

 private:
  // A replica's writers have made nothing that a crash could lose.
  [[nodiscard]] bool fences_writers() const {
    return !inherited_.same_role() || (!inherited_.planned && inherited_.stays_primary);
  }
  [[nodiscard]] const char* cause() const { return inherited_.same_role() ? kCrashCause : kRoleCause; }

  void resume_handle(HandleId id, const handover::Handle& entry) WITH_STORE_MUTEX {
    Handle handle = handle_of(id, entry);
    handle.inode = inodes_.at(entry.node());
    if (!handle.inode || !handle.inode->content) return;
    if (entry.has_write_generation()) {
      const bool current =
          inherited_.stays_primary && entry.write_generation() == inherited_.write_generation;
      handle.write_generation =
          current ? store_.node_role().write_generation() : std::numeric_limits<std::uint64_t>::max();
    }
    if (entry.lock_folder() != 0) {
      const InodeNumber number{entry.lock_folder()};
      Inode* folder = is_local(number) ? handle.inode->parent() : store_.tree().folder(number);
      handle.lock_folder =
          folder != nullptr ? folder->shared_from_this() : store_.tree().make(number, {S_IFDIR});
      handle.lock_profile = store_.indexes().locked_by(*handle.lock_folder, handle.lock_name);
      if (!handle.lock_profile) handle.lock_folder = nullptr;
    }
    Handle& added = filesystem_.opener.resume(std::move(handle));
    tables_.handles.add(added);
    handles_[id] = {&added, entry};
  }

  void resume_locks() WITH_STORE_MUTEX {
    for (const auto& [id, bytes] : inherited_.of(Kind::locks)) {
      const auto locks = parse_entry<handover::Locks>(bytes);
      for (const handover::Locks::Lock& entry : locks.held()) {
        const auto found = handles_.find(HandleId{entry.handle()});
        if (found == handles_.end()) continue;
        const Handle& handle = *found->second.first;
        filesystem_.lock_table.set(handle.lock_key(), lock_of(entry, handle));
        if (!handle.lock_folder) {
          Inode& file = *filesystem_.wal_readers.database_of(handle.inode);
          file.locked = filesystem_.lock_table.find(filesystem_.wal_readers.read_lock_of(file)) != nullptr;
        }
      }
    }
  }

  void resume_writers() WITH_STORE_MUTEX {
    Writers& writers = filesystem_.writers;
    const auto entry = parse_entry<handover::Writers>(inherited_.one(Kind::writers));
    for (const handover::Writers::Session& saved : entry.sessions()) {
      WriterSession session = session_of(saved);
      if (session.inherited() || handles_.contains(session.handle))
        sessions_[HandleId{saved.handle()}] = writers.take_over(std::move(session), saved.holds_lock());
    }
    for (const auto& [folder, process] : entry.committers()) {
      if (const Inode* index = store_.tree().folder(InodeNumber{folder}))
        writers.note_committer(*index, {process});
    }
    // A crash may have come between a lock's change and its session's.
    for (const auto& [id, handle] : handles_) {
      if (handle.first->lock_folder) writers.follow_locks(*handle.first->lock_folder);
    }
    if (fences_writers()) writers.fence_all(cause());
  }

  // After a planned restart they are this daemon's to save. It is not known which files are whose.
  void resume_unsaved_changes() WITH_STORE_MUTEX {
    UnsavedChanges& unsaved = filesystem_.volume.unsaved_changes();
    for (const auto& [id, bytes] : inherited_.of(Kind::unsaved)) {
      const auto process = static_cast<pid_t>(id);
      if (fences_writers() || parse_entry<handover::Unsaved>(bytes).lost()) {
        unsaved.note_lost(process);
      } else {
        unsaved.note(process, nullptr);
        for (const auto& [node, entry] : inherited_.of(Kind::file)) unsaved.note(process, inodes_.at(node));
      }
    }
  }

  void resume_session(Handle& handle, const handover::Handle& entry) WITH_STORE_MUTEX {
    const bool lost = inodes_.lost_changes(handle) || (entry.has_session() && fences_writers());
    if (lost || !entry.revocation().empty()) {
      handle.session = revoked_session(entry.revocation().empty() ? cause() : entry.revocation());
      handle.lost_writes = handle.writes() && !handle.inode->state.immutable();
    } else if (entry.has_session() && sessions_.contains(HandleId{entry.session()})) {
      handle.session = sessions_.at(HandleId{entry.session()});
    }
  }

  const Inheritance& inherited_;
  Filesystem& filesystem_;
  Store& store_;
  KernelTables& tables_;
  InodeResumer inodes_;
  Handles handles_;
  std::map<HandleId, SessionRef> sessions_;  // By the handles of their locks.
};

}  // namespace

// If this daemon crashes in here, the next finds the last one's entries, or newer ones in their place.
std::unordered_map<std::uint64_t, Handle*> resume(const Inheritance& inherited, SharedLog& log,
                                                  Filesystem& filesystem, KernelTables& tables,
                                                  Recorder& recorder) {
  using Kind = SharedLog::Kind;
  Store& store = filesystem.volume.store();
  StoreLock lock = store.lock();
  log.erase(Kind::farewell, 0);
  std::unordered_map<std::uint64_t, Handle*> by_request;
  for (const auto& [id, handle] : Resumer(inherited, filesystem, tables).run(lock)) {
    recorder.note_opened(*handle.first, handle.second.request());
    by_request[handle.second.request()] = handle.first;
  }
  recorder.note_writers();

  for (const auto& [id, bytes] : inherited.of(Kind::locks)) log.erase(Kind::locks, id);
  for (const auto& [id, bytes] : inherited.of(Kind::file)) {
    if (!tables.nodes.get(id)->observed) log.erase(Kind::file, id);
    tables.nodes.forget(id, 0);
  }
  std::set<std::uint64_t> retired;
  for (const Retired::Name& name : store.retired().all()) retired.insert(entry_id_of(name.key));
  for (const auto& [id, bytes] : inherited.of(Kind::retired)) {
    if (!retired.contains(id)) log.erase(Kind::retired, id);
  }
  store.names().announce();
  return by_request;
}

}  // namespace ixfs
