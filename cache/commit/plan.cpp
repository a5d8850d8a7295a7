#include "cache/commit/plan.h"

namespace ixfs {

void Plan::decide_on(const Key& key, Fate fate, InodeRef inode) {
  if (inode && inode->transient && fate != Fate::publish) inode = nullptr;
  items_.try_emplace(key, Item{fate, std::move(inode)});
}

bool Plan::published_as_it_is(const Key& key, const Inode& inode) const {
  const RecordRef record = ledger_.published().find(key);
  return record && record->number == inode.number && !inode.content->draft() &&
         record->version.same_bytes(inode.content->peek());
}

void Plan::add(const Commit& commit) {
  Folder::Entries names = commit.folder->folder->entries();
  if (!commit.source.empty()) {
    names[commit.name] = names.extract(commit.source).mapped();
    // If it was published as a plain file or under a claimed name, it goes in the same step.
    decide_on({commit.folder->number, commit.source}, Fate::withdraw, nullptr);
  }
  const InodeRef& commit_file = names.at(commit.name);
  decide_on({commit.folder->number, commit.name}, Fate::publish, commit_file);
  // Syncing the commit file of a copy says nothing about the copy's other files.
  const bool of_copy = commit.source.empty() && (commit.copied_in || commit.folder->index()->copy_due);
  this->commit(commit.folder, names, commit_file->synced && !of_copy, false);
}

// An engine that syncs its commit file has synced all that the commit needs. Of any other, take everything.
void Plan::commit(const InodeRef& folder, const Folder::Entries& names, bool only_synced, bool copy) {
  Index& index = *folder->index();
  for (const auto& [name, inode] : names) {
    const Key key{folder->number, name};
    const Traits traits = index.info.profile->traits(name);
    if (!traits.claimed || !inode->content) continue;
    const bool was_published = index.committed && ledger_.published().find(key) != nullptr;
    if (only_synced && !inode->synced && !was_published && traits.write_once) {
      if (ledger_.published().find(key)) decide_on(key, Fate::withdraw, inode);
    } else if (!inode->sealed || !published_as_it_is(key, *inode)) {
      decide_on(key, Fate::publish, inode);
    }
  }
  for (const RecordRef& record : indexes_.commit_of(*folder)) {
    if (!names.contains(record->key.name)) decide_on(record->key, Fate::withdraw, nullptr);
  }

  IndexInfo info = index.info;
  info.position = {ledger_.header().position.epoch, ledger_.header().position.sequence + 1};
  info.copied = copy;
  const Link* link = folder->is_root() ? nullptr : &folder->links.front();
  decide_on(link != nullptr ? Key{link->folder->number, link->name} : Key{}, Fate::publish, folder);
  touched_.push_back({folder, std::move(info), copy || index.copy_due.has_value()});
  index.copy_due = index.deletes_due = std::nullopt;
}

void Plan::add_due() {
  for (const InodeRef& folder : indexes_.due()) {
    Index& index = *folder->index();
    if (folder->folder->local) {
      index.copy_due = index.deletes_due = std::nullopt;
    } else if (index.copy_due == kAtOnce || (index.copy_due && index.copy_saved)) {
      copy(folder);
    } else if (index.deletes_due && *index.deletes_due <= clock_.now()) {
      deletes(folder);
    }
  }
}

void Plan::copy(const InodeRef& folder) {
  Index& index = *folder->index();
  bool changed = false;
  bool new_commit_file = false;
  for (const auto& [name, inode] : folder->folder->entries()) {
    const Traits traits = traits_of(*folder, name);
    // rsync writes each file under a hidden name first.
    const bool unfinished =
        inode->writers > 0 && (traits.claimed || (traits.plain() && name.starts_with('.')));
    if (unfinished && index.copy_due != kAtOnce) return indexes_.note_copy(*folder);
    if (!traits.claimed || published_as_it_is({folder->number, name}, *inode)) continue;
    changed = true;
    new_commit_file = new_commit_file || traits.commit;
  }
  index.copy_due.reset();
  const auto put_back = [&](const std::string& name) {
    const InodeRef file = folder->child(name);
    return file && file->content && published_as_it_is({folder->number, name}, *file);
  };
  if (std::ranges::all_of(index.lost, put_back)) index.lost.clear();

  // Files that come with no commit file are the rest of a slow copy, or else an engine's next commit.
  const bool first = index.info.position == Position{};
  const bool rest = changed && index.info.copied && index.lost.empty();
  if (!(new_commit_file || first || rest) || !Indexes::has_commit_file(*folder)) return;
  commit(folder, folder->folder->entries(), false, true);
  if (new_commit_file && index.committed)
    touched_.back().committed->incarnation = Incarnation{clock_.random()};
}

void Plan::deletes(const InodeRef& folder) {
  Index& index = *folder->index();
  index.deletes_due.reset();
  if (!index.committed || !index.lost.empty()) return;

  std::vector<Key> gone;
  bool commit_file_stays = false;
  for (const RecordRef& record : indexes_.commit_of(*folder)) {
    const InodeRef live = folder->child(record->key.name);
    if (!live) gone.push_back(record->key);
    commit_file_stays = commit_file_stays || (live && index.info.profile->traits(record->key.name).commit);
  }
  // The writer has moved on to a commit file that it neither renamed nor synced.
  if (!commit_file_stays) return commit(folder, folder->folder->entries(), false, false);
  for (const Key& key : gone) decide_on(key, Fate::withdraw, nullptr);
  touched_.push_back({folder, std::nullopt});
}

void Plan::add_dirty() {
  for (const Key& key : tree_.take_dirty()) {
    if (!items_.contains(key)) items_.emplace(key, decide(key));
    // A removed folder takes with it whatever was still recorded inside.
    for (const State* state : {&ledger_.published(), &ledger_.local()}) {
      const RecordRef before = state->find(key);
      if (!before || !before->is_folder() || tree_.folder(before->number) != nullptr) continue;
      for (const State* inside : {&ledger_.published(), &ledger_.local()}) {
        for (const RecordRef& record : inside->in(before->number))
          decide_on(record->key, Fate::withdraw, nullptr);
      }
    }
  }
}

Plan::Item Plan::decide(const Key& key) const {
  InodeRef inode = tree_.find(key);
  if (inode && inode->transient) inode = nullptr;
  if (key.folder == InodeNumber::none) return {Fate::publish, inode};
  const Inode* folder = tree_.folder(key.folder);
  if (folder == nullptr) return {Fate::withdraw, nullptr};

  const Traits traits = traits_of(*folder, key.name);
  if (traits.local) return {Fate::withdraw, inode};
  const RecordRef published = ledger_.published().find(key);
  const bool file_published = published && S_ISREG(published->attributes.mode);
  if (!traits.claimed) {
    if (inode && inode->in_transaction) return {file_published ? Fate::keep : Fate::withdraw, inode};
    return {inode ? Fate::publish : Fate::withdraw, inode};
  }
  const Index& index = *folder->index();
  if (!index.committed || !file_published) return {Fate::withdraw, inode, false, index.copy_due.has_value()};
  // A change of mode or owner needs no commit.
  if (inode && published_as_it_is(key, *inode)) return {Fate::publish, inode};
  return {Fate::keep, inode, index.lost.contains(key.name), index.copy_due.has_value()};
}

}  // namespace ixfs
