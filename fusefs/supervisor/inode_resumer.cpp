#include "fusefs/supervisor/inode_resumer.h"

#include "cache/catalog/encoding.h"
#include "fusefs/supervisor/entries.h"

namespace ixfs {
namespace {

bool same_object(const Version& a, const Version& b) {
  return !a.spans.empty() && !b.spans.empty() && a.spans.front().object == b.spans.front().object;
}

bool is_on_disk(const Span& span) {
  if (span.object->holds(span.length)) return true;
  const Result<FileRef> file = span.object->file();
  return file && (*file)->stat().value_or(File::Stat{}).size >= span.length;
}

// Beside one of several names there may be an old log, which must not be applied. The log in use is ephemeral
// from its first write on.
InodeRef followed_log_of(const Inode& database) {
  for (const auto& [folder, name] : database.links) {
    InodeRef log = folder->child(name + std::string(kWalSuffix));
    if (log && (log->state.ephemeral() || database.links.size() == 1)) return log;
  }
  return nullptr;
}

}  // namespace

InodeRef InodeResumer::at(std::uint64_t node) const {
  const auto found = inodes_.find(node);
  return found != inodes_.end() ? found->second : nullptr;
}

bool InodeResumer::lost_changes(const Handle& handle) const {
  if (lost_.contains(handle.inode.get())) return true;
  const LockTable::Entry* locks = filesystem_.lock_table.find(handle.lock_key());
  return rolled_back_.contains(handle.inode.get()) && locks != nullptr &&
         std::ranges::any_of(locks->held, [&](const Lock& lock) {
           return lock.handle == handle.id && lock.mode == Lock::Mode::exclusive;
         });
}

std::optional<Record> InodeResumer::decode(const std::string& bytes, bool& whole) {
  Result<Record> record = decode_record(bytes, store_.objects());
  if (!record) return std::nullopt;
  whole = std::ranges::all_of(record->version.spans, is_on_disk);
  for (const Span& span : record->version.spans) {
    if (whole && span.checksum) span.object->trust({span.length, *span.checksum});
    // The last daemon may not have synced it.
    if (!span.object->holds(span.length)) span.object->note_rewritten();
  }
  return *std::move(record);
}

// What has a number of this node's own is found by its name, since those numbers are given out anew.
InodeRef InodeResumer::find(const handover::Node& node) {
  Tree& tree = store_.tree();
  const InodeNumber number = number_in(node.visible_number());
  const InodeRef folder = at(node.folder());
  if (number == tree.control_folder()->number) return tree.control_folder();
  InodeRef inode;
  if (folder && folder->folder && filesystem_.snapshot_folders.prepare(*folder, node.name()))
    inode = folder->child(node.name());
  if (!is_local(number) && (!inode || inode->number != number)) {
    Inode* moved = S_ISDIR(node.mode()) ? tree.folder(number) : tree.file(number);
    inode = moved != nullptr ? moved->shared_from_this() : nullptr;
  }
  if (!inode || is_local(inode->number) != is_local(number) ||
      ((inode->attributes.mode ^ node.mode()) & S_IFMT) != 0)
    return nullptr;
  // Only on the primary do new bytes come through the kernel.
  if ((is_local(number) || !inherited_.stays_primary) && fingerprint_of(*inode) != node.fingerprint())
    return nullptr;
  inode->generation = generation_in(node.visible_number());
  return inode;
}

// The kernel appends at the size that it has, and no invalidation changes that. So a file whose size a crash
// has undone needs a new node, or the next append would leave a hole in it, or overwrite synced bytes.
InodeRef InodeResumer::find_closed(std::uint64_t id, const handover::Node& node) {
  InodeRef inode = find(node);
  const SharedLog::Entries& sizes = inherited_.of(SharedLog::Kind::size);
  if (!inode || !inode->content || inherited_.planned || inherited_.stays_replica || !sizes.contains(id))
    return inode;
  return parse_entry<handover::Size>(sizes.at(id)).bytes() == inode->content->size() ? inode : nullptr;
}

// It has no name yet.
InodeRef InodeResumer::make_file(const handover::File& entry, Record record) {
  if (is_local(record.number)) record.number = store_.tree().next_local_number();
  InodeRef inode = store_.tree().make(record);
  inode->state = InodeState::unpack(entry.state());
  if (!inherited_.stays_primary) inode->state.step_down();
  if (entry.draft()) inode->content->resume_draft();
  return inode;
}

Inode* InodeResumer::folder_of(const handover::File::Link& link) const {
  return link.folder_node() != 0 ? at(link.folder_node()).get()
                                 : store_.tree().folder(InodeNumber{link.folder_number()});
}

bool InodeResumer::give_names(const InodeRef& inode, const handover::File& entry) {
  Tree& tree = store_.tree();
  for (const handover::File::Link& link : entry.links()) {
    Inode* folder = folder_of(link);
    if (folder == nullptr || !folder->folder || !filesystem_.snapshot_folders.prepare(*folder)) continue;
    if (const InodeRef other = folder->child(link.name())) {
      // An older file has the name if its removal was lost, or its renaming. Only one of SQLite's is sure to
      // have been removed.
      const bool removed =
          inherited_.planned || link.name().ends_with(kJournalSuffix) || link.name().ends_with(kWalSuffix);
      if (!removed || is_local(inode->number) || other->folder || other->number > inode->number ||
          other->state.immutable())
        continue;
      tree.unlink(*folder, link.name());
    }
    tree.link(*folder, link.name(), inode);
  }
  return inode->linked();
}

void InodeResumer::take_bytes(Inode& file, const handover::File& entry, const Record& record) {
  const InodeState state = InodeState::unpack(entry.state());
  const bool differs = !file.content->peek().same_bytes(record.version);
  if (differs || entry.draft()) file.content->replace(record.version);
  if (entry.draft()) file.content->resume_draft();
  if (differs || inherited_.planned) file.attributes = record.attributes;
  if (state.ephemeral()) store_.tree().touch(file);  // So that the next checkpoint withdraws it.
  if (inherited_.planned || state.ephemeral()) {
    file.state = state;
  } else if (differs) {
    file.state.note_written(state.deferred());
  }
  if (differs && !file.state.deferred()) store_.tree().touch(file);
  if (differs) store_.names().large_files().note_written(file.shared_from_this());
}

InodeRef InodeResumer::resume_on_primary(const handover::File& entry, const Record& record) {
  Inode* known = entry.links().empty() ? nullptr : store_.tree().file(record.number);
  if (known != nullptr && !known->content) return nullptr;
  // After a crash the catalog may have a commit that the entry has not heard of.
  const bool write_once =
      !inherited_.planned && (entry.draft() || (known != nullptr && known->state.immutable()));
  if (write_once) {
    if (known == nullptr || !same_object(known->content->peek(), record.version)) return nullptr;
    if (known->content->peek().checksummed()) return known->shared_from_this();
  }

  InodeRef file = known != nullptr ? known->shared_from_this() : make_file(entry, record);
  if (known == nullptr && !give_names(file, entry)) return nullptr;
  store_.tree().put_first(*file, {folder_of(entry.links(0)), entry.links(0).name()});
  if (record.database || entry.has_image()) {
    const Record saved{.key = {}, .attributes = file->attributes, .version = file->content->peek()};
    databases_.push_back({file, saved, InodeState::unpack(entry.state()), entry.has_image()});
    file->state.set_database(true);
  }
  if (known != nullptr) take_bytes(*file, entry, record);
  for (const auto& [folder, name] : file->links) {
    if (traits_of(*folder, name).claimed && !file->state.immutable())
      store_.indexes().backlog().note_change(*folder);
  }
  return file;
}

// As TreeUpdater decides whether those who have a file open may be shown its new record.
InodeRef InodeResumer::resume_on_replica(const handover::File& entry, const Record& record) {
  Inode* known = entry.links().empty() ? nullptr : store_.tree().file(record.number);
  if (known == nullptr || !known->content) return nullptr;
  const Version now = known->content->peek();
  if (known->state.database() || record.database) {
    if (!inherited_.same_role()) return nullptr;
    databases_.push_back({known->shared_from_this(), record, known->state});
  } else if (!now.same_bytes(record.version) &&
             !(inherited_.same_role() && traits_of(*known).plain() && now.extends(record.version))) {
    return nullptr;
  }
  return known->shared_from_this();
}

InodeRef InodeResumer::resume_file(const handover::File& entry, const handover::Node& node) {
  bool whole = false;
  const std::optional<Record> record = decode(entry.record(), whole);
  if (!record) return nullptr;
  const bool ephemeral = InodeState::unpack(entry.state()).ephemeral();
  InodeRef inode;
  if (const InodeRef database = inherited_.same_role() ? at(entry.log_of()) : nullptr) {
    inode = filesystem_.wal_readers.resume(database, entry.is_wal_index());
  } else if (is_local(record->number) && ephemeral) {
    inode = make_file(entry, *record);
    if (!inherited_.same_role() || !whole || !give_names(inode, entry)) inode = nullptr;
    if (inode) filesystem_.local_writes.resume(inode);
  } else if (is_local(record->number) || !whole) {
    inode = entry.links().empty() ? nullptr : find(node);
    if (inode && !whole) lost_.insert(inode.get());
  } else {
    inode = inherited_.stays_primary ? resume_on_primary(entry, *record) : resume_on_replica(entry, *record);
  }

  if (!inode || nodes_.known(*inode)) {
    inode = make_file(entry, *record);
    const bool intact = inherited_.planned && inherited_.same_role();
    // A database that was only removed can still be read. One that has moved on must not be.
    if (inode->state.retired() || (!intact && (!record->database || !inherited_.same_role())))
      inode->state.supersede();
    if (!intact) lost_.insert(inode.get());
  }
  inode->generation = entry.generation();
  if (entry.has_counter()) {
    const handover::File::Counter& counter = entry.counter();
    inode->counter = std::make_unique<ChangeCounter>(
        ChangeCounter{counter.edits(), counter.stored(), counter.shown(), counter.undone()});
  }
  return inode;
}

void InodeResumer::resume_node(std::uint64_t id, const handover::Node& node) {
  const SharedLog::Entries& files = inherited_.of(SharedLog::Kind::file);
  const auto file = files.find(id);
  const InodeRef inode = file != files.end() ? resume_file(parse_entry<handover::File>(file->second), node)
                                             : find_closed(id, node);
  if (inode && !nodes_.known(*inode)) return nodes_.resume(id, inodes_[id] = inode, node.lookups(), false);

  // Or a later daemon would take another file of that number for it.
  if (const InodeNumber number = number_in(node.visible_number()); !is_local(number))
    store_.tree().reserve(number);
  const InodeRef stale =
      store_.tree().make(InodeNumber::none, {S_ISDIR(node.mode()) ? mode_t{S_IFDIR} : S_IFREG});
  stale->state.supersede();
  nodes_.resume(id, stale, node.lookups(), true);
  filesystem_.volume.kernel().invalidate_attributes(*stale);
}

// Each comes after its folder. Ordinary files come last, so that where two nodes have one file's number, the
// one that is open gets it.
void InodeResumer::resume_inodes() {
  using Kind = SharedLog::Kind;
  inodes_[Nodes::kRootId] = store_.tree().root();
  std::map<std::uint64_t, handover::Node> nodes;
  for (const auto& [id, bytes] : inherited_.of(Kind::node))
    nodes.emplace_hint(nodes.end(), id, parse_entry<handover::Node>(bytes));
  std::vector<std::uint64_t> first;
  for (const auto& [id, node] : nodes) {
    if (S_ISDIR(node.mode())) first.push_back(id);
  }
  for (const auto& [id, bytes] : inherited_.of(Kind::file)) {
    first.push_back(id);
    const auto entry = parse_entry<handover::File>(bytes);
    handover::Node& node = nodes[id];
    if (!entry.links().empty() && entry.links(0).folder_node() != 0)
      node.set_folder(entry.links(0).folder_node());
  }

  for (const std::uint64_t id : first) {
    std::vector<decltype(nodes)::node_type> path;
    for (auto next = nodes.extract(id); next; next = nodes.extract(path.back().mapped().folder()))
      path.push_back(std::move(next));
    for (const auto& step : std::views::reverse(path)) resume_node(step.key(), step.mapped());
  }
  for (const auto& [id, node] : nodes) resume_node(id, node);
}

void InodeResumer::resume_database(StoreLock& lock, const Database& database) {
  Inode& file = *database.inode;
  const bool differs = !file.content->peek().same_bytes(database.other.version);
  if (!inherited_.stays_primary) {
    // A reader that is in a transaction keeps the commit that it began with.
    const RecordRef newest = store_.catalog().shown(file.key());
    if (differs && file.locked) {
      file.content->replace(database.other.version);
      store_.tree().postpone(file, newest);
    }
    if (differs) filesystem_.volume.kernel().invalidate_bytes(file);
    return;
  }

  const InodeRef journal = journal_of(file);
  const InodeRef log = followed_log_of(file);
  const bool hot = journal && journal_is_live(*journal->content);
  const bool has_log = log && log->content && nodes_.known(*log) && !lost_.contains(log.get());
  if (hot) file.state.begin_transaction(Transaction::journalled);
  if (differs && database.state.in_transaction(Transaction::unjournalled))
    file.state.begin_transaction(Transaction::unjournalled);
  if (database.has_image && has_log && filesystem_.commits.resume_log(lock, log)) return;
  // Without its journal or its log, the file alone is not a whole state.
  if (differs && (database.has_image || (database.state.in_transaction(Transaction::journalled) && !hot))) {
    file.content->replace(database.other.version);
    file.state.end_transaction();
    store_.tree().touch(file);
    filesystem_.volume.kernel().invalidate_bytes(file);
    (database.has_image ? lost_ : rolled_back_).insert(&file);
  }
}

void InodeResumer::resume_databases(StoreLock& lock) {
  for (const Database& database : databases_) resume_database(lock, database);
}

void InodeResumer::resume_retired_names() {
  for (const auto& [id, bytes] : inherited_.of(SharedLog::Kind::retired)) {
    const auto entry = parse_entry<handover::Retired>(bytes);
    bool whole = false;
    const std::optional<Record> record = decode(entry.record(), whole);
    const Inode* folder = record ? store_.tree().folder(record->key.folder) : nullptr;
    if (folder == nullptr || !whole || !inherited_.same_role() || folder->folder->contains(record->key.name))
      continue;
    const InodeRef inode = store_.tree().make(*record);
    if (inherited_.stays_primary) inode->state.finalise();
    store_.retired().add(retired_name_of(entry, record->key, inode));
  }
}

void InodeResumer::invalidate_kernel() {
  if (!inherited_.kernel_is_behind) return;
  Kernel& kernel = filesystem_.volume.kernel();
  for (const auto& [id, inode] : inodes_) {
    // The pages of a wal-index are newer than what we have.
    if (inode->content && !inode->state.ephemeral() && !traits_of(*inode).write_once) {
      kernel.invalidate_bytes(*inode);
    } else {
      kernel.invalidate_attributes(*inode);
    }
  }
  for (const auto& [id, bytes] : inherited_.of(SharedLog::Kind::node)) {
    const auto node = parse_entry<handover::Node>(bytes);
    const InodeRef folder = at(node.folder());
    if (!folder || !folder->folder || node.name() == kControlFolder) continue;
    // A folder that the kernel has looked up under that name since may have something mounted on it.
    const InodeRef now = folder->child(node.name());
    if (!now || (now != at(id) && !(now->folder && nodes_.known(*now))))
      kernel.invalidate_name(*folder, node.name());
  }
}

}  // namespace ixfs
