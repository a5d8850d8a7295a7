#include "cache/commit/tree_updater.h"

namespace ixfs {
namespace {

Incarnation incarnation_of(const Inode& folder) {
  return folder.index() != nullptr ? folder.index()->info.incarnation : Incarnation::none;
}

}  // namespace

void TreeUpdater::show(const Changes& changes) && {
  disconnect_from_logs(changes);
  depart(changes);
  arrive(changes);
  for (const Departure& departure : departures_) settle(departure);
  for (const InodeRef& index : disconnected_) {
    if (!index->linked()) index->state.supersede();
  }
}

// A connection that reads a database through a write-ahead log cannot be moved to a state without that log.
// So it keeps the files that it has, and its next transaction fails.
void TreeUpdater::disconnect_from_logs(const Changes& changes) {
  for (const auto& [key, record] : changes) {
    const Inode* folder = !record && key.name.ends_with(kWalSuffix) ? tree_.folder(key.folder) : nullptr;
    const InodeRef database = folder != nullptr ? stem_of(*folder, key.name, kWalSuffix) : nullptr;
    if (!database || !database->locked || !folder->folder->contains(key.name)) continue;
    const std::string stem = key.name.substr(0, key.name.size() - kWalSuffix.size());
    // The removal of a copy that was made with links is nothing to the readers of the original.
    const auto own = changes.find({key.folder, stem});
    if (database->links.size() > 1 && own != changes.end() && !own->second) continue;
    for (const Link& link : tree_.renew(*database)->links) kernel_.invalidate_name(*link.folder, link.name);
    if (InodeRef index = folder->child(stem + std::string(kWalIndexSuffix))) disconnected_.push_back(index);
  }
}

// Whether those who have the inode open may be shown the record. Otherwise they keep what they opened.
bool TreeUpdater::continues(const Inode& inode, const Record& record) const {
  if (inode.number != record.number || ((inode.attributes.mode ^ record.attributes.mode) & S_IFMT) != 0)
    return false;
  if (S_ISLNK(inode.attributes.mode))
    return inode.attributes.extras->target == record.attributes.extras->target;
  // SQLite never reopens its file.
  if (!inode.content || (record.database && (past_ == Past::same || inode.state.database()))) return true;
  const Version shown = inode.content->peek();
  if (shown.same_bytes(record.version)) return true;
  return past_ == Past::same && traits_of(inode).plain() && record.version.extends(shown);
}

void TreeUpdater::depart(const Changes& changes) {
  for (const auto& [key, record] : changes) {
    const InodeRef inode = tree_.find(key);
    if (!inode || inode->is_root() || (record && continues(*inode, *record))) continue;
    Inode& folder = *tree_.folder(key.folder);
    departures_.push_back(
        {folder.shared_from_this(), key.name, inode, traits_of(folder, key.name), incarnation_of(folder)});
  }
  for (const Departure& departure : departures_) {
    loose_[{departure.inode->number, departure.inode->folder != nullptr}] = departure.inode;
    tree_.detach(*departure.folder, departure.name);
  }
}

void TreeUpdater::arrive(const Changes& changes) {
  // Folders first, since what they hold may come earlier in the order of keys.
  for (const auto& [key, record] : changes) {
    if (record && record->is_folder()) inode_for(record);
  }
  const bool crowded = tree_.crowded(changes.size());
  const Inode* arrived_in = nullptr;
  for (const auto& [key, record] : changes) {
    if (!record || key.folder == InodeNumber::none) continue;
    const auto loose = loose_.find({key.folder, true});
    Inode* folder = loose != loose_.end() ? loose->second.get() : tree_.folder(key.folder);
    if (folder == nullptr) continue;
    if (const InodeRef stayed = folder->child(key.name)) {
      if (!stayed->folder) update(*stayed, record);
      continue;
    }
    retired_.end(key);
    if (record->is_folder()) {
      tree_.attach(*folder, key.name, loose_.at({record->number, true}));
    } else if (crowded && may_arrive_asleep(*record)) {
      tree_.attach_asleep(*folder, {record});
    } else {
      tree_.attach(*folder, key.name, inode_for(record));
    }
    if (arrived_in != folder) kernel_.invalidate_attributes(*folder);
    arrived_in = folder;
    if (folder->index() == nullptr || folder->index()->info.profile->write_once.empty()) continue;
    for (const Span& span : record->version.spans) span.object->forget_digest();
  }
}

bool TreeUpdater::is_new_file(const Record& record) const {
  return !record.is_folder() && tree_.file(record.number) == nullptr &&
         !loose_.contains({record.number, false});
}

bool TreeUpdater::may_arrive_asleep(const Record& record) const {
  return S_ISREG(record.attributes.mode) && !record.database && record.version.checksummed() &&
         is_new_file(record);
}

InodeRef TreeUpdater::inode_for(const RecordRef& record) {
  // A new file is about to get its name, by which it is found from then on.
  if (is_new_file(*record)) return tree_.make(*record);
  Inode* named = record->is_folder() ? tree_.folder(record->number) : tree_.file(record->number);
  InodeRef& slot = loose_[{record->number, record->is_folder()}];
  if (!slot && named != nullptr) slot = named->shared_from_this();
  // Only a plain name may be shown growing, and an inode between names cannot tell which it has.
  if (slot && continues(*slot, *record) &&
      (!slot->content || (record->database && past_ == Past::same) ||
       slot->content->peek().same_bytes(record->version))) {
    update(*slot, record);
    return slot;
  }
  InodeRef inode = tree_.make(*record);
  if (slot) inode->generation = slot->generation + 1;
  if (slot && slot->content && inode->content) inode->content->inherit(*slot->content);
  if (inode->folder) indexes_.restore(*inode, record->index);
  return slot = inode;
}

void TreeUpdater::update(Inode& inode, const RecordRef& record) {
  inode.state.set_database(record->database);
  const bool new_transaction = inode.state.database() && !inode.content->peek().same_bytes(record->version);
  if (new_transaction && past_ == Past::other) {
    if (!inode.counter) inode.counter = std::make_unique<ChangeCounter>();
    inode.counter->undone = true;
  }
  tree_.postpone(inode, new_transaction && inode.locked ? record : nullptr);
  if (inode.postponed) return;
  inode.attributes = record->attributes;
  if (inode.folder) indexes_.restore(inode, record->index);
  kernel_.invalidate_attributes(inode);
  if (!inode.content || inode.content->peek() == record->version) return;
  inode.content->replace(record->version);
  tree_.note_changed(inode);
  if (inode.state.database()) kernel_.invalidate_bytes(inode);
}

// They are all that can be left in a folder that has been removed.
void TreeUpdater::drop_local_writes(const InodeRef& removed) {
  for (std::vector<InodeRef> folders{removed}; !folders.empty();) {
    const InodeRef folder = std::move(folders.back());
    folders.pop_back();
    while (folder->folder->size() > 0) {
      const InodeRef inode = tree_.detach(*folder, std::string(folder->folder->entries().begin()->first));
      inode->state.supersede();
      if (inode->folder) folders.push_back(inode);
    }
  }
}

void TreeUpdater::settle(const Departure& departure) {
  const auto& [folder, name, inode, traits, incarnation] = departure;
  if (inode->folder && !inode->linked()) {
    indexes_.forget(*inode);
    drop_local_writes(inode);
  }
  const Key key{folder->number, name};
  const bool index_goes_on = folder->linked() && incarnation_of(*folder) == incarnation;
  if (index_goes_on && (traits.claimed || traits.retires) && !folder->child(name))
    indexes_.retire({.key = key, .inode = inode, .undone = past_ == Past::other});
  if (const Retired::Name* retired = retired_.find(key); retired != nullptr && retired->inode == inode)
    return;
  // The kernel keeps these names for long. It is sent back to look again if it uses one before it is told.
  if (!inode->linked() && !inode->state.retired() &&
      (inode->folder || traits.write_once || is_local_write(*inode)))
    inode->state.supersede();
  kernel_.invalidate_name(*folder, name);
}

}  // namespace ixfs
