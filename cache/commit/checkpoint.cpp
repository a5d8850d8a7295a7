#include "cache/commit/checkpoint.h"

#include "cache/base/log.h"
#include "cache/base/text.h"

namespace ixfs {

using Fate = Plan::Fate;

bool Checkpoint::Demands::include(const Inode& file) const {
  return files.contains(&file) || std::ranges::any_of(commits, [&](const Commit* commit) {
           return commit->of_log() && file.within(*commit->folder);
         });
}

Status Checkpoint::take(Demands demands) {
  demands_ = std::move(demands);
  insisted_ = large_files_.take_insisted();
  for (const Commit* commit : demands_.commits) plan_.add(*commit);
  plan_.add_backlog();
  plan_.add_dirty();
  plan_.add_other_names();
  batch_.restores = demands_.restores;
  batch_.header = catalog_.header();
  batch_.header.last_number = tree_.last_number();

  std::map<InodeNumber, Shared<IndexInfo>> committed;
  for (const Plan::Touched& index : plan_.touched()) {
    index.folder->index()->busy = true;
    if (index.info) committed[index.folder->number] = Shared(*index.info);
  }
  for (const auto& [key, item] : plan_.items()) {
    if (!item.inode) continue;
    // A damaged file fails in `save`, where it holds up no other.
    if (Status refreshed = tree_.refresh(*item.inode); !refreshed && !item.inode->content->damaged()) {
      return refreshed;
    }
    Record& record = records_[key] = Tree::describe(key, *item.inode);
    if (committed.contains(record.number)) record.index = committed.at(record.number);
    if (!item.inode->content) continue;

    Capture& file = captures_.try_emplace(record.number, Capture{item.inode}).first->second;
    file.path = path_of(*item.inode);
    file.needed = file.needed || demands_.include(*item.inode);
    if (item.fate != Fate::publish) continue;
    file.published = true;
    if (!committed.contains(key.folder)) continue;
    const Traits traits = committed.at(key.folder)->profile->traits(key.name);
    file.in_commit = file.in_commit || traits.claimed;
    file.needed = file.needed || (traits.claimed && plan_.commits(key.folder));
    // An engine that syncs nothing may still be writing files that its commit does not use.
    file.finalises =
        file.finalises || (traits.write_once && (item.inode->state.synced() || item.inode->writers == 0));
  }
  for (auto& [number, file] : captures_) capture(file);
  return {};
}

void Checkpoint::capture(Capture& file) {
  Content& content = *file.inode->content;
  const DraftCopy* early = early_copy_of(file.inode);
  // From here on it counts as changed until this checkpoint is durable.
  if (file.inode->state.end_deferral() || file.inode->state.transient())
    file.inode->changed_at = tree_.count_change();
  if (file.inode->postponed || file.inode->committed) {
    file.version = file.inode->postponed ? file.inode->postponed->version : *file.inode->committed;
    return;
  }
  if (file.inode->state.in_transaction(Transaction::journalled)) {
    const InodeRef journal = journal_of(*file.inode);
    if (journal && journal->state.transient()) {
      file.version = recorded_version(*file.inode);  // Its transaction began with a checkpoint.
      return;
    }
    if (journal) file.journal = journal->number;
  }
  if (std::optional<Version> version = lagging_version(file)) {
    file.lags = true;
    file.version = *std::move(version);
    return;
  }
  large_files_.end_lag(*file.inode);
  const bool copied = file.published && needs_copy(content);
  file.draft = !file.published && content.draft();
  file.version = copied || file.draft ? content.peek() : content.freeze();
  if (!copied) return;
  file.sparse = !content.exposed();
  file.copied_early = early != nullptr;
  file.copied_from = file.copied_early ? early->draft : file.version;
  if (file.copied_early) file.version = early->copy;
}

const DraftCopy* Checkpoint::early_copy_of(const InodeRef& file) const {
  const auto found = demands_.copies.find(file);
  if (found == demands_.copies.end()) return nullptr;
  const DraftCopy& early = found->second;
  return early.changed_at == file->changed_at && early.writers == file->writers ? &early : nullptr;
}

std::optional<Version> Checkpoint::lagging_version(const Capture& file) const {
  const LargeFiles::Lag* lag = large_files_.lag_of(*file.inode, insisted_);
  if (lag == nullptr || file.needed || (file.published && !traits_of(*file.inode).plain()))
    return std::nullopt;
  if (lag->staged) return lag->staged;
  // It has one name, and has had no other since it was last saved whole.
  const Version recorded = recorded_version(*file.inode);
  return recorded.checksummed() ? std::optional(recorded) : std::nullopt;
}

Version Checkpoint::recorded_version(const Inode& file) const {
  const RecordRef record = catalog_.recorded(file.key());
  return record && record->number == file.number ? record->version : Version{};
}

Status Checkpoint::save(Capture& file) {
  if (file.copied_from && !file.copied_early) file.version = TRY(copy_of_draft(objects_, file.version));
  for (Span& span : file.version.spans) {
    if (file.draft) {
      TRY(span.object->sync());
    } else if (!span.checksum) {
      span.checksum = TRY(span.object->seal(span.length));
    }
  }
  return {};
}

Status Checkpoint::save(Unsaved& unsaved) {
  if (captures_.size() > 1) {
    for (const auto& [number, file] : captures_) {
      for (const Span& span : file.version.spans) {
        if (!span.checksum) span.object->start_sync();
      }
    }
  }
  Unsaved failing;
  for (auto& [number, file] : captures_) {
    const Status saved = save(file);
    if (saved) continue;
    const std::string cause = fmt::format("it cannot be made durable: {}", saved.error().text());
    const Problem::Kind kind = unless_disk_full(
        saved.error(), file.version.damaged() ? Problem::Kind::damaged : Problem::Kind::cannot_save);
    const auto [known, first_time] =
        unsaved.try_emplace(number, Problem{kind, file.path, cause, clock_.wall()});
    if (first_time) log::error("{}: {}", printable(file.path), cause);
    if (first_time || file.needed || file.in_commit) {
      worth_retrying_ = !file.needed;
      return saved;
    }
    failing.insert(*known);
    give_up_on(number, file);
  }
  for (auto& [number, file] : captures_) {
    if (!failing.contains(file.journal)) continue;
    if (file.needed) return fail(EIO, "its journal cannot be made durable");
    give_up_on(number, file);
  }
  unsaved = std::move(failing);

  fill_batch();
  if (batch_.published.empty() && batch_.local.empty() && !catalog_.uncertain()) {
    batch_.header = catalog_.header();
    return {};
  }
  return catalog_.write(batch_);
}

void Checkpoint::give_up_on(InodeNumber number, Capture& file) {
  file.failed = true;
  const std::optional<Version> last = last_good(number);
  file.left_out = !last;
  file.version = last.value_or(Version{});
}

// It may have been renamed since, but then its old name is in this checkpoint too.
std::optional<Version> Checkpoint::last_good(InodeNumber number) const {
  for (const State* state : {&catalog_.local(), &catalog_.published()}) {
    for (const auto& [key, item] : plan_.items()) {
      const RecordRef record = state->find(key);
      if (!record || record->number != number) continue;
      if (!captures_.at(number).published || record->version.checksummed()) return record->version;
    }
  }
  return std::nullopt;
}

void Checkpoint::fill_batch() {
  const auto change = [](Changes& changes, const State& state, const Key& key, const RecordRef& record) {
    if (!state.has(key, record)) changes[key] = record;
  };
  for (const auto& [key, item] : plan_.items()) {
    RecordRef record;
    const auto file = item.inode ? captures_.find(item.inode->number) : captures_.end();
    if (file != captures_.end() && file->second.left_out) {
      // The name keeps what it had, unless that has moved to another.
      const RecordRef before = catalog_.recorded(key);
      const auto is_it = [&](const auto& other) {
        return other.second.inode && other.second.inode->number == before->number;
      };
      if (!before || std::ranges::none_of(plan_.items(), is_it)) continue;
    } else if (item.inode) {
      Record& draft = records_.at(key);
      if (file != captures_.end()) draft.version = file->second.version;
      draft.lost = item.lost;
      record = std::make_shared<const Record>(std::move(draft));
    } else if (item.fate == Fate::keep) {
      record = std::make_shared<const Record>(Record{.key = key, .lost = item.lost});
    }
    const bool publish = item.fate == Fate::publish;
    if (item.fate != Fate::keep)
      change(batch_.published, catalog_.published(), key, publish ? record : nullptr);
    change(batch_.local, catalog_.local(), key, publish ? nullptr : record);
  }
  if (!batch_.published.empty()) batch_.header.advance(history_);
}

std::vector<Key> Checkpoint::finish() {
  catalog_.adopt(batch_);
  for (const Commit* commit : demands_.commits) {
    if (commit->source.empty()) continue;
    Inode& folder = *commit->folder;
    tree_.detach(folder, commit->name);
    tree_.attach(folder, commit->name, tree_.detach(folder, commit->source));
  }
  for (const Plan::Touched& touched : plan_.touched()) {
    Index& index = *touched.folder->index();
    index.busy = index.dropped = index.restored = false;
    if (touched.info) index.info = *touched.info;
    if (!touched.new_commit) continue;
    index.committed = true;
    index.lost.clear();
    for (const auto& [name, file] : touched.folder->folder->active_entries()) {
      // An fsync does not say by which of a file's names it came.
      file->state.note_commit(index.info.profile->syncs_to_commit && file->links.size() == 1);
    }
  }

  std::vector<Key> rebound;
  for (auto& [number, file] : captures_) {
    const InodeRef& inode = file.inode;
    if (file.failed || file.lags) tree_.touch(*inode);
    if (file.lags) large_files_.note_recorded(*inode, file.version);
    // What was written to it while it was being saved is for the next checkpoint.
    const bool untracked = inode->state.end_transient() || (file.finalises && inode->state.deferred());
    if (file.copied_from && has_outgrown_copy(file)) {
      tree_.touch(*inode);
      continue;
    }
    const auto is_whole = [&] { return file.copied_from || inode->content->peek().same_bytes(file.version); };
    if (untracked && !(file.finalises && is_whole())) tree_.touch(*inode);
    if (file.finalises) finalise(file, rebound);
  }
  for (const Plan::Touched& touched : plan_.touched()) {
    if (touched.new_commit || touched.folder->index()->active)
      narrow_active_names(catalog_.published(), *touched.folder);
  }
  return rebound;
}

// Such a write came during the commit's call, so the commit may leave it out. But it would be lost if the
// copy replaced the draft.
bool Checkpoint::has_outgrown_copy(const Capture& file) {
  return !tree_.refresh(*file.inode) || !file.inode->content->peek().unchanged_since(*file.copied_from);
}

void Checkpoint::finalise(Capture& file, std::vector<Key>& rebound) {
  InodeRef inode = file.inode;
  for (const Span& span : file.version.spans) span.object->forget_digest();
  if (file.sparse && !inode->content->replace_if_unchanged(*file.copied_from, file.version))
    return tree_.touch(*inode);
  if (file.copied_from && !file.sparse) {
    // Its creator may still hold a descriptor that writes straight to the old object.
    // The catalog may still name that object under another of the file's names, until the next checkpoint.
    if (inode->links.size() == 1) objects_.disown(*inode->content->peek().spans.front().object);
    inode->content->replace(file.version);
  }
  inode->state.finalise();
  if (!file.copied_from) return;
  inode = tree_.supersede(*inode, file.version);
  if (inode->links.size() != 1) tree_.touch(*inode);
  for (const Link& link : inode->links) rebound.push_back({link.folder->number, link.name});
  inode->state.finalise();
}

void Checkpoint::abandon() {
  large_files_.give_back(std::move(insisted_));
  for (const auto& [key, item] : plan_.items()) tree_.touch(key);
  for (const auto& [number, file] : captures_) tree_.touch(*file.inode);
  for (const Plan::Touched& touched : plan_.touched()) {
    touched.folder->index()->busy = false;
    indexes_.backlog().note_delete(*touched.folder);
  }
  indexes_.backlog().hurry(Backlog::Occasion::finished,
                           [](const Inode& folder) { return folder.index()->restored; });
}

}  // namespace ixfs
