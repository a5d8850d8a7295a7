#include "cache/store/local_layer.h"
#include <ranges>

namespace ixfs {
namespace {

// No reader holds a primary back. The name goes to a new inode, and those who have the old one open keep it.
void show_postponed_anew(Namespace& names) WITH_STORE_MUTEX {
  Tree& tree = names.tree();
  while (!tree.postponed().empty()) {
    const InodeRef database = tree.renew(*tree.postponed().begin()->first);
    for (const Link& link : database->links) names.kernel().invalidate_name(*link.folder, link.name);
  }
}

// Works out again what an index was owed when this node last stopped being the primary.
void resume_index(Namespace& names, const Catalog& catalog, Clock& clock, Inode& folder) WITH_STORE_MUTEX {
  Index& index = *folder.index();
  for (const RecordRef& record : catalog.published().in(folder.number)) {
    const std::string& name = record->key.name;
    const Traits traits = index.info.profile->traits(name);
    const bool is_final =
        index.committed && S_ISREG(record->attributes.mode) && traits.claimed && traits.write_once;
    if (!is_final || catalog.local().find(record->key)) continue;
    if (const auto sleeper = folder.folder->asleep().find(name); sleeper != folder.folder->asleep().end()) {
      sleeper->state.finalise();
    } else if (const InodeRef file = folder.child(name)) {
      file->state.finalise();
    }
  }
  for (const RecordRef& record : catalog.local().in(folder.number)) {
    if (!record->lost) continue;
    index.lost.insert(record->key.name);
    index.lost_since = clock.wall();
  }
  if (index.info.position == Position{} && index.committed) names.indexes().backlog().note_change(folder);
}

void resume_local_name(Namespace& names, const Key& key) WITH_STORE_MUTEX {
  Inode* folder = names.tree().folder(key.folder);
  if (folder == nullptr) return;
  const InodeRef database = database_with_journal(*folder, key.name);
  const InodeRef file = folder->child(key.name);
  if (database && file && file->content && journal_is_live(*file->content)) {
    names.tree().put_first(*database, Link{folder, key.name}.without(kJournalSuffix));
    database->state.begin_transaction(Transaction::journalled);
  }
  const Traits traits = traits_of(*folder, key.name);
  if (traits.claimed) names.indexes().backlog().note_delete(*folder);
  if (traits.plain()) names.tree().touch(key);
}

// A file whose names were published with different bytes has had an inode for each. Those that the local
// layer has made equal are one file again, and the others are two for good.
void settle_twins(Namespace& names) WITH_STORE_MUTEX {
  Tree& tree = names.tree();
  std::vector<InodeRef> files;
  tree.for_each_awake([&](Inode&, const std::string&, Inode& inode) {
    if (!inode.folder && !is_local(inode.number) && tree.file(inode.number) != &inode)
      files.push_back(inode.shared_from_this());
  });
  for (const InodeRef& file : files) {
    const std::vector<Link> links = file->links;
    if (links.empty()) continue;
    if (tree.rejoin(*file)) {
      for (const Link& link : links) names.kernel().invalidate_name(*link.folder, link.name);
    } else if (tree.set_apart(*file)) {
      names.kernel().invalidate_attributes(*file);
      for (const Link& link : links) {
        if (link.folder->index() != nullptr) names.indexes().backlog().note_change(*link.folder);
      }
    }
  }
}

void shed_replica_state(Namespace& names) WITH_STORE_MUTEX {
  Tree& tree = names.tree();
  KernelCache& kernel = names.kernel();
  std::vector<Key> local_writes;
  tree.for_each_awake([&](Inode& folder, const std::string& name, Inode& inode) {
    if (is_local(inode.number)) local_writes.push_back({folder.number, name});
    if (std::exchange(inode.counter, nullptr)) kernel.invalidate_bytes(inode);
  });
  // Backwards, so that a folder goes after what it holds.
  for (const Key& key : std::views::reverse(local_writes))
    tree.detach(*tree.folder(key.folder), key.name)->state.supersede();
  names.invalidate_names(local_writes);

  // A replica retires more names than a primary does. End those that a writer may now want to use: names that
  // engines reuse with each commit, and names from a history that a fork gave up.
  for (const Retired::Name& name : names.retired().all()) {
    const Inode* folder = tree.folder(name.key.folder);
    if (folder == nullptr || !traits_of(*folder, name.key.name).retires || name.undone)
      names.retired().end(name.key);
  }
  names.invalidate_names(names.retired().take_ended());
}

// Returns the journals, emptied. A reader that has seen one, and then cannot open it, takes it for one that
// needs rolling back, so they retire.
std::vector<Retired::Name> roll_back_transactions(Namespace& names, Clock& clock) WITH_STORE_MUTEX {
  std::vector<InodeRef> databases;
  names.tree().for_each_awake([&](Inode&, const std::string&, Inode& inode) {
    if (inode.state.database()) databases.push_back(inode.shared_from_this());
  });
  std::vector<Retired::Name> journals;
  for (const InodeRef& database : databases) {
    names.roll_back(*database);
    if (const InodeRef journal = journal_of(*database)) {
      Key key = database->key();
      key.name += kJournalSuffix;
      journals.push_back({key, journal, clock.now() + Namespace::kReadersPatience});
    }
  }
  return journals;
}

}  // namespace

Result<Changes> read_local_layer(const Catalog& catalog) {
  Changes changes;
  for (const RecordRef& record : catalog.local().outside_pins())
    changes[record->key] = record->tombstone() ? nullptr : TRY(as_found(record));
  return changes;
}

void show_local_layer(Namespace& names, const Catalog& catalog, Clock& clock, const Changes& layer) {
  names.show(layer, TreeUpdater::Past::other);
  names.tree().reserve(catalog.header().last_number);
  show_postponed_anew(names);
  settle_twins(names);
  // No record says that a folder is local, and what is in one must not be taken for plain.
  for (const auto& [key, record] : layer) {
    Inode* folder = record && record->is_folder() ? names.tree().folder(record->number) : nullptr;
    if (folder != nullptr) names.tree().spread_locality(*folder);
  }
  for (const InodeNumber number : names.indexes().all())
    resume_index(names, catalog, clock, *names.tree().folder(number));
  for (const auto& [key, record] : layer) resume_local_name(names, key);
  shed_replica_state(names);
}

void hide_local_layer(Namespace& names, const Catalog& catalog, Clock& clock) {
  Tree& tree = names.tree();
  KernelCache& kernel = names.kernel();
  std::vector<Retired::Name> journals = roll_back_transactions(names, clock);
  Changes shown = catalog.update_since(std::nullopt).changes;
  tree.for_each_awake([&](Inode& folder, const std::string& name, Inode& inode) {
    shown.try_emplace({folder.number, name});
    // The kernel was allowed to keep these for long, as it may only while every change comes through it.
    kernel.invalidate_attributes(inode);
    if (!inode.folder && !inode.state.immutable()) kernel.invalidate_name(folder, name);
    inode.state.step_down();
    inode.committed.reset();
    if (inode.folder) inode.folder->local = false;
  });
  for (const InodeNumber number : tree.folder_numbers()) {
    if (is_local(number)) continue;
    for (const Sleeper& file : tree.folder(number)->folder->asleep()) {
      file.state.step_down();
      // What is shown as it is published need not be woken.
      if (shown[file.record->key] == file.record) shown.erase(file.record->key);
    }
  }
  for (const InodeNumber number : names.indexes().all()) {
    Index& index = *tree.folder(number)->index();
    index = {.info = index.info, .committed = index.committed};
    names.retired().stop_keeping(number);
  }
  names.indexes().backlog().clear();
  names.show(shown, TreeUpdater::Past::other);
  for (Retired::Name& journal : journals) {
    if (!journal.inode->linked() && !tree.find(journal.key)) names.retired().add(std::move(journal));
  }
}

}  // namespace ixfs
