#include "cache/commit/plan.h"

namespace ixfs {

Plan::Takes Plan::takes_of(const Commit& commit, const Backlog& backlog) {
  if (!commit.commit_file()->state.synced()) return Takes::all;
  // Files from before the writer began are not for it to sync.
  return commit.trusts_syncs && !backlog.is_finished(*commit.folder) ? Takes::synced : Takes::finished;
}

bool Plan::is_taken(const Inode& file, Takes takes) {
  return takes == Takes::all || file.state.synced() || (takes == Takes::finished && file.state.finished());
}

void Plan::decide_on(const Key& key, Fate fate, InodeRef inode) {
  if (inode && inode->state.transient() && fate != Fate::publish) inode = nullptr;
  items_.try_emplace(key, Item{fate, std::move(inode)});
}

void Plan::add(const Commit& commit) {
  const Inode& folder = *commit.folder;
  if (commit.of_log()) {
    // In a folder that also has claimed files, the position is that of their commit.
    if (folder.index()->info.profile->commit.empty()) advance(commit.folder, false);
    return;
  }
  committing_.insert(folder.number);
  if (!commit.source.empty()) {
    // If it was published as a plain file or under a claimed name, it goes in the same step.
    decide_on({folder.number, commit.source}, Fate::withdraw, nullptr);
  }
  decide_on({folder.number, commit.name}, Fate::publish, commit.commit_file());
  publish_files(folder, takes_of(commit, indexes_.backlog()));
  for (const std::string& name : deleted_names(catalog_.published(), folder)) {
    if (S_ISREG(catalog_.published().find({folder.number, name})->attributes.mode))
      decide_on({folder.number, name}, Fate::withdraw, nullptr);
  }
  advance(commit.folder, true).copied = false;
}

void Plan::add_backlog() {
  for (const Backlog::Due& due : indexes_.backlog().take_due()) {
    if (commits(due.folder->number)) {
      indexes_.backlog().note_change(*due.folder);  // For whatever the commit leaves out.
    } else if (due.scope == Backlog::Scope::all) {
      add_all(due);
    } else if (due.scope != Backlog::Scope::nothing) {
      add_harmless(due);
    }
  }
}

void Plan::add_all(const Backlog::Due& due) {
  const auto& [folder, occasion, difference, scope] = due;
  const Index& index = *folder->index();
  // Its files may all have travelled as plain ones, before the folder was known for an index.
  const bool first = difference.has_commit_file && index.info.position == Position{};
  const bool new_commit = first || difference.new_commit_file;
  if (new_commit) folder->index()->lost.clear();
  withdraw_deleted(*folder, difference.deleted);
  if (first || !difference.changed.empty())
    publish_files(*folder, occasion == Backlog::Occasion::finished ? Takes::all : Takes::finished);

  if (!new_commit && (difference.changed.empty() || !difference.has_commit_file)) {
    if (!difference.empty()) touched_.push_back({folder});
    return;
  }
  IndexInfo& info = advance(folder, new_commit);
  info.copied = info.copied || new_commit;
  // Nothing shows that it continues the last commit, so searchers must open it afresh.
  if (difference.new_commit_file && index.committed) info.incarnation = Incarnation{clock_.random()};
}

void Plan::add_harmless(const Backlog::Due& due) {
  const auto& [folder, occasion, difference, scope] = due;
  withdraw_deleted(*folder, difference.deleted);
  bool adds = false;
  for (const auto& [name, file] : difference.changed) {
    const Key key{folder->number, name};
    const Traits traits = traits_of(*folder, name);
    if (scope != Backlog::Scope::additions || !traits.write_once || traits.commit ||
        !file->state.finished() || catalog_.published().find(key)) {
      continue;
    }
    decide_on(key, Fate::publish, file);
    adds = true;
  }
  // The file that held up the rest may be among them, and then counts as being written no longer.
  if (adds) indexes_.backlog().note_change(*folder);
  if (adds && folder->index()->committed) {
    advance(folder, false);
  } else if (adds || !difference.deleted.empty()) {
    touched_.push_back({folder});
  }
}

void Plan::publish_files(const Inode& folder, Takes takes) {
  const Index& index = *folder.index();
  for (const auto& [name, file] : folder.folder->active_entries()) {
    const Key key{folder.number, name};
    const Traits traits = index.info.profile->traits(name);
    if (!traits.claimed || !file->content) continue;
    const bool has_record = catalog_.published().find(key) != nullptr;
    const bool taken = is_taken(*file, takes) || !traits.write_once || file->state.immutable() ||
                       (has_record && !index.dropped);
    if (!taken) {
      if (has_record) decide_on(key, Fate::withdraw, file);
    } else if (!file->state.immutable() || index.dropped ||
               !published_as_it_is(catalog_.published(), key, *file)) {
      decide_on(key, Fate::publish, file);
    }
  }
}

// Once one delete is withheld, the rest may be part of the same clean-up.
void Plan::withdraw_deleted(const Inode& folder, const std::vector<std::string>& names) {
  if (!folder.index()->lost.empty()) return;
  for (const std::string& name : names) decide_on({folder.number, name}, Fate::withdraw, nullptr);
}

// Gives the index this checkpoint's position.
IndexInfo& Plan::advance(const InodeRef& folder, bool new_commit) {
  IndexInfo info = folder->index()->info;
  info.position = {catalog_.header().position.epoch, catalog_.header().position.sequence + 1};
  const Link* link = folder->is_root() ? nullptr : &folder->links.front();
  decide_on(link != nullptr ? Key{link->folder->number, link->name} : Key{}, Fate::publish, folder);
  return touched_.emplace_back(Touched{.folder = folder, .new_commit = new_commit})
      .info.emplace(std::move(info));
}

void Plan::add_dirty() {
  for (const Key& key : tree_.take_dirty()) {
    if (!items_.contains(key)) items_.emplace(key, decide(key));
    // A removed folder takes with it whatever was still recorded inside.
    for (const State* state : {&catalog_.published(), &catalog_.local()}) {
      const RecordRef before = state->find(key);
      if (!before || !before->is_folder() || tree_.folder(before->number) != nullptr) continue;
      for (const State* inside : {&catalog_.published(), &catalog_.local()}) {
        for (const RecordRef& record : inside->in(before->number))
          decide_on(record->key, Fate::withdraw, nullptr);
      }
    }
  }
}

// A file counts as saved once a checkpoint has taken it, so none of its names may be left with older bytes.
void Plan::add_other_names() {
  std::set<InodeRef> files;
  for (const auto& [key, item] : items_) {
    if (item.inode && item.inode->links.size() > 1 && !item.inode->state.immutable())
      files.insert(item.inode);
  }
  for (const InodeRef& file : files) {
    for (const auto& [folder, name] : file->links) {
      if (const Key key{folder->number, name}; !items_.contains(key)) items_.emplace(key, decide(key));
    }
  }
}

Plan::Item Plan::decide(const Key& key) {
  InodeRef inode = tree_.find(key);
  if (inode && inode->state.transient()) inode = nullptr;
  if (key.folder == InodeNumber::none) return {Fate::publish, inode};
  Inode* folder = tree_.folder(key.folder);
  if (folder == nullptr) return {Fate::withdraw, nullptr};

  const Traits traits = traits_of(*folder, key.name);
  if (traits.local) return {Fate::withdraw, inode};
  const RecordRef published = catalog_.published().find(key);
  const bool file_published = published && S_ISREG(published->attributes.mode);
  if (!traits.claimed) {
    if (inode && inode->state.in_transaction()) return {file_published ? Fate::keep : Fate::withdraw, inode};
    return {inode ? Fate::publish : Fate::withdraw, inode};
  }
  const Index& index = *folder->index();
  // A change of mode or owner needs no commit.
  if (inode && !index.dropped && published_as_it_is(catalog_.published(), key, *inode))
    return {Fate::publish, inode};
  indexes_.backlog().note_difference(*folder);
  if (index.dropped &&
      std::ranges::count(touched_, folder, [](const Touched& one) { return one.folder.get(); }) == 0)
    touched_.push_back({folder->shared_from_this()});
  if (index.dropped || !file_published || (!inode && !index.committed)) return {Fate::withdraw, inode};
  return {Fate::keep, inode, index.lost.contains(key.name)};
}

}  // namespace ixfs
