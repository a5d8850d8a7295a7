#include "fusefs/supervisor/recorder.h"

#include "cache/catalog/encoding.h"
#include "cache/catalog/folders.h"
#include "fusefs/supervisor/entries.h"

namespace ixfs {
namespace {

using Kind = SharedLog::Kind;

Record record_of(Key key, const Inode& inode) {
  Record record = Tree::describe(std::move(key), inode);
  if (inode.content) record.version = inode.content->peek();
  return record;
}

}  // namespace

std::uint64_t entry_id_of(const Key& key) { return short_checksum(key.name, raw(key.folder)); }

Recorder::Recorder(SharedLog& log, Filesystem& filesystem, KernelTables& tables)
    : log_(log), filesystem_(filesystem), store_(filesystem.volume.store()), tables_(tables) {
  store_.names().listen(this, [this]() WITH_STORE_MUTEX { note_role(); });
  const StoreLock lock = store_.lock();
  store_.names().set_observer(this);
  filesystem_.lock_table.listen([this](LockKey key) WITH_STORE_MUTEX { note_locks(key); });
  filesystem_.volume.unsaved_changes().listen([this](pid_t process, UnsavedChanges::State state) {
    if (state == UnsavedChanges::State::saved) return log_.erase(Kind::unsaved, process);
    handover::Unsaved entry;
    entry.set_lost(state == UnsavedChanges::State::lost);
    log_.put(Kind::unsaved, process, entry.SerializeAsString());
  });
}

Recorder::~Recorder() {
  store_.names().listen(this, nullptr);
  const StoreLock lock = store_.lock();
  store_.names().set_observer(nullptr);
  filesystem_.lock_table.listen(nullptr);
  filesystem_.volume.unsaved_changes().listen(nullptr);
}

void Recorder::note_role() {
  const std::pair now(store_.role(), store_.node_role().write_generation());
  if (role_ == now) return;
  StoreLock::assert_whole();
  role_ = now;
  handover::Role entry;
  entry.set_primary(now.first == Role::primary);
  entry.set_write_generation(now.second);
  log_.put(Kind::role, 0, entry.SerializeAsString());
}

void Recorder::note_node(std::uint64_t id, std::uint64_t lookups, const Entry& entry, std::uint64_t folder,
                         const char* name) {
  handover::Node node;
  node.set_lookups(lookups);
  node.set_visible_number(entry.stat.st_ino);
  node.set_mode(entry.stat.st_mode);
  node.set_folder(folder);
  node.set_name(name);
  node.set_fingerprint(fingerprint_of(*entry.inode));
  log_.put(Kind::node, id, node.SerializeAsString());
  // Later sizes come through the kernel, and one that a close has just noted may be newer than this entry.
  if (entry.unsaved && lookups == 1) note_size(id, entry.stat.st_size);
}

void Recorder::note_size(std::uint64_t id, std::uint64_t bytes) {
  handover::Size entry;
  entry.set_bytes(bytes);
  log_.put(Kind::size, id, entry.SerializeAsString());
}

void Recorder::note_forgotten(std::uint64_t id) {
  log_.erase(Kind::size, id);
  log_.erase(Kind::node, id);
}

void Recorder::note_listing(std::uint64_t handle, const OpenFolder& folder) {
  handover::Listing entry = entry_of(folder.listing);
  entry.set_taken(folder.taken);
  log_.put(Kind::listing, handle, entry.SerializeAsString());
}

Version Recorder::put_file(std::uint64_t node, Inode& inode) {
  Record record = record_of({InodeNumber::root, "-"}, inode);
  handover::File entry;
  entry.set_record(encode(record));
  entry.set_generation(inode.generation);
  entry.set_state(inode.state.pack());
  for (const auto& [folder, name] : inode.links) {
    handover::File::Link& link = *entry.add_links();
    if (is_local(folder->number)) {
      link.set_folder_node(tables_.nodes.id_of(*folder));
    } else {
      link.set_folder_number(raw(folder->number));
    }
    link.set_name(name);
  }
  entry.set_draft(inode.content && inode.content->draft());
  entry.set_has_image(inode.committed != nullptr);
  if (const InodeRef database = filesystem_.wal_readers.database_of(inode.shared_from_this());
      database.get() != &inode) {
    entry.set_log_of(tables_.nodes.id_of(*database));
    entry.set_is_wal_index(filesystem_.wal_readers.read_lock_of(*database) == LockKey::of(file_id_of(inode)));
  }
  if (const ChangeCounter* counter = inode.counter.get()) {
    entry.mutable_counter()->set_edits(counter->edits);
    entry.mutable_counter()->set_stored(counter->stored);
    entry.mutable_counter()->set_shown(counter->shown);
    entry.mutable_counter()->set_undone(counter->undone);
  }
  log_.put(Kind::file, node, entry.SerializeAsString());
  return std::move(record.version);
}

Recorder::Open& Recorder::open_of(const Inode& file) {
  const MutexLock lock(between_stripes_);
  return open_.at(&file);
}

void Recorder::file_changed(Inode& file) {
  Open& open = open_of(file);
  open.version = put_file(open.node, file);
}

void Recorder::put_handle(const Handle& handle, std::uint64_t request) {
  handover::Handle entry = entry_of(handle);
  entry.set_node(open_of(*handle.inode).node);
  entry.set_request(request);
  log_.put(Kind::handle, raw(handle.id), entry.SerializeAsString());
}

void Recorder::note_opened(const Handle& handle, std::uint64_t request) {
  note_role();
  {
    const MutexLock lock(between_stripes_);
    open_.try_emplace(handle.inode.get());
  }
  Open& open = open_of(*handle.inode);
  if (open.handles++ == 0) open.node = tables_.nodes.id_of(*handle.inode);
  handle.inode->observed = true;
  file_changed(*handle.inode);
  put_handle(handle, request);
}

void Recorder::note_closing(const Handle& handle) {
  Open& open = open_of(*handle.inode);
  if (handle.writes() || (handle.flags & O_TRUNC) != 0) note_size(open.node, handle.inode->content->size());
  log_.erase(Kind::handle, raw(handle.id));
  if (--open.handles > 0) return;
  log_.erase(Kind::file, open.node);
  handle.inode->observed = false;
  const MutexLock lock(between_stripes_);
  open_.erase(handle.inode.get());
}

void Recorder::note_locks(LockKey key) {
  const LockTable::Entry* locks = filesystem_.lock_table.find(key);
  if (locks == nullptr) {
    if (const auto entry = lock_entries_.extract(key)) log_.erase(Kind::locks, entry.mapped());
    return;
  }
  handover::Locks entry;
  for (const Lock& lock : locks->held) *entry.add_held() = entry_of(lock);
  log_.put(Kind::locks, lock_entries_.try_emplace(key, tables_.nodes.new_id()).first->second,
           entry.SerializeAsString());
}

void Recorder::note_writers(bool with_committers) {
  const WriterSessions& sessions = filesystem_.writers.sessions();
  handover::Writers entry;
  for (const SessionRef& session : sessions.all())
    (*entry.add_sessions() = entry_of(*session)).set_holds_lock(sessions.holder(session->folder) == session);
  if (with_committers) {
    for (const auto& [folder, process] : sessions.committers())
      (*entry.mutable_committers())[raw(folder)] = process;
  }
  log_.put(Kind::writers, 0, entry.SerializeAsString());
}

void Recorder::name_retired(const Key& key) {
  const Retired::Name& name = *store_.retired().find(key);
  log_.put(Kind::retired, entry_id_of(key), entry_of(name, record_of(key, *name.inode)).SerializeAsString());
}

void Recorder::name_expired(const Key& key) { log_.erase(Kind::retired, entry_id_of(key)); }

// A crash may come after the update is durable and before the tree has shown it.
void Recorder::before_update(const Changes& changes) {
  for (const Key& key : std::exchange(foreseen_, {})) {
    if (store_.retired().find(key) == nullptr) name_expired(key);
  }
  const State& published = store_.catalog().published();
  const Retired::Name name{
      .key = {}, .inode = nullptr, .until = store_.clock().now() + store_.indexes().grace()};
  for (const auto& [key, after] : changes) {
    const RecordRef before = after ? nullptr : published.find(key);
    if (!before || before->is_folder() || !Folders(published).claims(key)) continue;
    // The names of an index that is removed or replaced do not retire.
    const RecordRef index = published.folder(key.folder);
    const RecordRef next = published.find_after(changes, index->key);
    if (!next || !next->index || next->index->incarnation != index->index->incarnation) continue;
    log_.put(Kind::retired, entry_id_of(key), entry_of(name, *before).SerializeAsString());
    foreseen_.push_back(key);
  }
}

bool Recorder::differs_from_catalog(const Inode& inode) const {
  if (is_local(inode.number)) return is_local_write(inode);
  if (!inode.content || store_.role() == Role::replica) return false;
  return !inode.state.at_rest() || inode.state.in_last_commit() || inode.content->draft() ||
         !store_.names().durable(inode);
}

void Recorder::say_farewell(bool kernel_is_behind) {
  note_role();
  store_.tree().for_each_awake([&](Inode&, const std::string&, Inode& inode) WITH_STORE_MUTEX {
    if (!inode.observed && differs_from_catalog(inode))
      put_file(tables_.nodes.remember(inode.shared_from_this(), 0), inode);
  });
  for (const InodeRef& file : filesystem_.handles.files()) file_changed(*file);
  for (const Handle* handle : filesystem_.handles.all()) put_handle(*handle, 0);
  for (const Retired::Name& name : store_.retired().all()) name_retired(name.key);
  note_writers(true);
  handover::Farewell entry;
  entry.set_kernel_is_behind(kernel_is_behind);
  log_.put(Kind::farewell, 0, entry.SerializeAsString());
}

}  // namespace ixfs
