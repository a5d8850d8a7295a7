#include "cache/store/committer.h"

#include "cache/commit/compaction.h"

namespace ixfs {
namespace {

// A checkpoint that fails over a file which its caller did not ask for gives up on that file the next time.
constexpr int kMostAttempts = 3;

Status stopped_taking_changes() { return fail(ESTALE, "this node has stopped taking changes"); }

// Whether it may have changes that no checkpoint is going to record.
bool is_untracked(const Inode& inode) {
  return inode.state.transient() || inode.state.deferred() || (inode.content && inode.content->exposed());
}

// What an fsync returns: its own failure, or else that of an earlier sync which no caller has heard of.
Status report_sync(Status outcome, const Version& version) {
  bool failed = false;
  for (const Span& span : version.spans) failed = span.object->take_sync_failure() || failed;
  if (outcome && failed) return fail(EIO, "an earlier write of the file may not have reached the disk");
  return outcome;
}

bool every(const Inode& /*inode*/) { return true; }

}  // namespace

Status Committer::commit(const Commit& commit) {
  const StallWatch::Watched watched(stall_watch_, *commit.folder);
  const auto on_progress = [&] { watched.note_progress(); };
  EarlySendRef send;
  DraftCopies copies;
  {
    StoreLock lock = names_.lock();
    copies = TRY(copy_large_drafts(lock, commit, on_progress));
    for (const InodeRef& table : worth_compacting(*commit.folder, catalog_.published()))
      lock.unlocked([&] { table->content->compact_now(); });
    const InodeRef commit_file = commit.commit_file();
    EarlySync files;
    if (commit_file)
      files.add_unpublished_in(*commit.folder, commit_file->state.synced() && commit.trusts_syncs);
    for (const auto& [file, copied] : copies) files.add_to_hash(copied.copy);
    files.add(names_.large_files().behind(*commit.folder));
    if (commit.awaits_replicas) send = stager_.begin_sending(files);
    TRY(lock.unlocked([&] { return files.run(on_progress); }));
    stager_.await(lock, send, on_progress);
  }
  return checkpoint({.commit = &commit, .scope = commit.folder.get(), .copies = std::move(copies)});
}

Result<DraftCopies> Committer::copy_large_drafts(StoreLock& lock, const Commit& commit,
                                                 const std::function<void()>& on_progress) {
  DraftCopies copies;
  if (!commit.commit_file()) return copies;
  const Plan::Takes takes = Plan::takes_of(commit, names_.indexes().backlog());
  for (const auto& [name, file] : commit.folder->folder->active_entries()) {
    if (!file->content || !file->content->draft() || !Plan::is_taken(*file, takes) ||
        !traits_of(*commit.folder, name).claimed)
      continue;
    TRY(names_.tree().refresh(*file));
    if (file->content->size() >= kLargeChangeBytes && needs_copy(*file->content))
      copies[file] = {file->content->peek(), file->changed_at, file->writers};
  }
  for (auto& [file, made] : copies) {
    const Version& draft = made.draft;
    made.copy = TRY(lock.unlocked([&] { return copy_of_draft(objects_, draft, on_progress); }));
  }
  return copies;
}

Status Committer::checkpoint(CommitQueue::Request request) {
  if (role_.role() != Role::primary && request.commit == nullptr) return {};
  return queue_.submit(std::move(request), [this](const Group& group) { save_group(group); });
}

void Committer::save_group(const Group& group) {
  const CatalogLock writing = writer_.lock();
  if (group.size() > 1 && attempt(group) == Attempt::saved) return;
  // One member's bad file must not fail the others, so after a failure each has a checkpoint of its own.
  for (CommitQueue::Request* request : group) {
    for (int tries = 0; tries < kMostAttempts && attempt({request}) == Attempt::worth_retrying;) ++tries;
  }
}

Committer::Attempt Committer::attempt(const Group& group) {
  std::optional<Checkpoint> freed_after_unlock;
  StoreLock lock = names_.lock();
  const bool stopped = role_.state() == NodeRole::State::replica || role_.state() == NodeRole::State::stopped;
  Group admitted;
  Checkpoint::Demands demands;
  for (CommitQueue::Request* request : group) {
    const Commit* commit = request->commit;
    if (stopped) {
      request->outcome = commit != nullptr ? stopped_taking_changes() : role_.last_outcome();
    } else if (request->outcome = commit != nullptr && commit->admit ? commit->admit() : Status();
               request->outcome) {
      request->outcome = fail(EIO, "its checkpoint was broken off");
      admitted.push_back(request);
      if (commit != nullptr) demands.commits.push_back(commit);
      demands.copies.insert(request->copies.begin(), request->copies.end());
      if (request->needed != nullptr) demands.files.insert(request->needed);
      if (request->scope != nullptr) names_.large_files().insist_on(*request->scope);
    }
  }
  if (admitted.empty()) return Attempt::saved;

  Checkpoint& checkpoint = freed_after_unlock.emplace(names_.tree(), names_.indexes(), names_.large_files(),
                                                      catalog_, objects_, clock_, role_.history());
  const Revision revision = catalog_.revision();
  hurried_ = false;
  const bool restores = demands.restores = std::exchange(restored_, false);
  if (restores) last_restored_over_ = catalog_.header().position;
  Status saved = checkpoint.take(std::move(demands));
  const std::uint64_t changes = names_.tree().changes();
  if (saved) saved = lock.unlocked([&]() WITH_CATALOG_MUTEX { return checkpoint.save(unsaved_); });
  if (saved) {
    names_.invalidate_names(checkpoint.finish());
    names_.note_durable(changes);
  } else {
    checkpoint.abandon();
    restored_ = restored_ || restores;
  }
  for (CommitQueue::Request* request : admitted) request->outcome = saved;
  unsaved_problems_.clear();
  for (const auto& [number, problem] : unsaved_) unsaved_problems_.push_back(problem);
  writer_.note_outcome(saved);
  names_.note_progress();
  if (catalog_.revision() != revision) names_.announce();
  if (saved) return Attempt::saved;
  return checkpoint.worth_retrying() ? Attempt::worth_retrying : Attempt::failed;
}

// A file that no checkpoint records yet is given to them only once its bytes are on disk. Until then, no
// other caller's checkpoint can come to wait for it.
Status Committer::sync(const InodeRef& inode) {
  const StallWatch::Watched watched(stall_watch_, *inode);
  Version version;
  Status saved;
  EarlySendRef send;
  {
    StoreLock lock = names_.lock();
    if (role_.role() != Role::primary || !inode->linked()) return {};
    if (inode->content) {
      TRY(names_.tree().refresh(*inode));
      version = inode->committed ? *inode->committed : inode->content->peek();
      if (names_.drafts().note_synced(inode)) names_.announce();
    }
    const bool untracked = is_untracked(*inode);
    if (!untracked) inode->state.note_synced();
    const bool durable = !untracked && names_.durable(*inode);
    const Company company = company_of(*inode, durable);
    if (durable && company.large.empty()) return report_sync({}, version);

    const std::uint64_t generation = role_.write_generation();
    saved = stage_for_sync(lock, inode, company, send, [&] { watched.note_progress(); });
    if (role_.role() == Role::primary && generation == role_.write_generation()) {
      note_synced(*inode);
      for (const InodeRef& draft : company.drafts) {
        if (draft->state.transient()) names_.tree().begin_recording(*draft);
      }
      for (const LargeFiles::LagRef& lag : company.large) {
        if (const InodeRef file = lag->file.lock()) names_.large_files().insist_on(*file);
      }
    } else if (untracked) {
      return stopped_taking_changes();
    }
  }
  if (saved) saved = checkpoint({.needed = inode.get()});
  return report_sync(saved, version);
}

Status Committer::stage(const Inode& file) {
  const StallWatch::Watched watched(stall_watch_, file);
  EarlySync own;
  own.add(*file.content);
  const Status staged = own.run([&] { watched.note_progress(); });
  return report_sync(staged, file.content->peek());
}

Committer::Company Committer::company_of(const Inode& inode, bool durable) {
  Company company;
  // These share its transaction, and the disk writes them together, so their own fsyncs will cost nothing.
  if (inode.content && !traits_of(inode).plain()) {
    if (!durable) company.drafts = Drafts::next_to_be_synced(*inode.parent());
  } else if (!inode.state.database()) {
    // What is synced may well say that these are complete.
    company.large = names_.large_files().behind_in(inode.folder ? inode : *inode.parent());
  }
  return company;
}

Status Committer::stage_for_sync(StoreLock& lock, const InodeRef& inode, const Company& company,
                                 EarlySendRef& send, const std::function<void()>& on_progress) {
  EarlySync own;
  if (inode->committed) {
    own.add(*inode->committed);
  } else if (inode->content) {
    own.add(*inode->content);
  }
  EarlySync together = own;
  for (const InodeRef& draft : company.drafts) {
    if (draft != inode) together.add(*draft->content);
    if (names_.drafts().note_synced(draft)) names_.announce();
  }
  together.add(company.large);
  // A transaction may end under its folder's lock in the kernel, so it waits no longer than it must.
  if (traits_of(*inode).plain() && !inode->state.database()) send = stager_.begin_sending(together);
  TRY(lock.unlocked([&] {
    // Each file's own fsync hears of a failure.
    if (!company.drafts.empty() || !company.large.empty()) std::ignore = together.run(on_progress);
    return own.run(on_progress);
  }));
  stager_.await(lock, send, on_progress);
  return {};
}

void Committer::note_synced(Inode& inode) {
  inode.state.note_synced();
  if (is_untracked(inode)) names_.tree().begin_recording(inode);
}

Status Committer::publish(const Inode& scope, Backlog::Occasion occasion,
                          const std::function<bool(const Inode&)>& choose, Sending sending) {
  if (role_.role() != Role::primary) return {};
  const StallWatch::Watched watched(stall_watch_, scope);
  const auto on_progress = [&] { watched.note_progress(); };
  EarlySendRef send;
  {
    StoreLock lock = names_.lock();
    Backlog& backlog = names_.indexes().backlog();
    EarlySync files;
    for (const InodeRef& folder : backlog.folders()) {
      if (choose(*folder) && !folder->index()->locked) files.add_unpublished_in(*folder);
    }
    files.add(names_.large_files().behind(scope));
    if (sending == Sending::early) send = stager_.begin_sending(files);
    // The checkpoint tries again, and reports a failure.
    std::ignore = lock.unlocked([&] { return files.run(on_progress); });
    stager_.await(lock, send, on_progress);
    backlog.hurry(occasion, choose);
  }
  return checkpoint({.scope = &scope});
}

Status Committer::publish_finished(const Inode& index) {
  const auto this_one = [&](const Inode& folder) { return &folder == &index && !folder.index()->locked; };
  return publish(index, Backlog::Occasion::finished, this_one, Sending::early);
}

Status Committer::publish_under(const Inode& top) {
  const auto inside = [&](const Inode& index) { return index.within(top); };
  return publish(top, Backlog::Occasion::asked, inside, Sending::early);
}

Status Committer::save(const std::function<bool(const Inode&)>& choose) {
  if (role_.role() != Role::primary) return {};
  {
    const StoreLock lock = names_.lock();
    for (const InodeNumber number : names_.indexes().all()) {
      for (const auto& [name, file] : names_.tree().folder(number)->folder->awake()) {
        // No flag says which have changed: the kernel may write one directly, or it may have another name.
        if (file->content && !file->state.immutable() && choose(*file)) names_.tree().begin_recording(*file);
      }
    }
    // A database with no journal may hold commits that no sync or unlock has announced.
    names_.tree().for_each_awake([&](Inode&, const std::string&, Inode& file) WITH_STORE_MUTEX {
      if (file.state.in_transaction(Transaction::unjournalled)) names_.tree().touch(file);
    });
    record_journals(choose);
  }
  return publish(*names_.root(), Backlog::Occasion::asked, every, Sending::with_update);
}

void Committer::record_journals(const std::function<bool(const Inode&)>& choose) {
  names_.tree().for_each_awake([&](Inode&, const std::string&, Inode& file) WITH_STORE_MUTEX {
    const InodeRef journal = transient_journal_of(file);
    if (journal && choose(*journal)) names_.tree().begin_recording(*journal);
  });
}

void Committer::hurry() {
  if (!std::exchange(hurried_, true) && on_hurry_) on_hurry_();
}

void Committer::listen(std::function<void()> on_hurry) {
  const StoreLock lock = names_.lock();
  on_hurry_ = std::move(on_hurry);
}

void Committer::tick() {
  if (const StoreLock lock = names_.lock();
      checkpoint_at() > clock_.now() && !names_.indexes().backlog().any_due())
    return;
  const StallWatch::Watched watched(stall_watch_, *names_.root());
  // A failure is noted as trouble, and the next tick tries again.
  std::ignore = checkpoint();
}

Instant Committer::checkpoint_at() {
  if (writer_.trouble() != nullptr || hurried_) return kSoon;
  const std::optional<Instant> since = names_.tree().dirty_since();
  if (!since) return kNever;
  return *since + (names_.large_files().any_closed() ? kDelayForLargeFiles : kCheckpointDelay);
}

Instant Committer::next_due() {
  if (role_.role() != Role::primary) return kNever;
  return std::min(checkpoint_at(), names_.indexes().backlog().next_due());
}

void Committer::forget_changes() {
  names_.tree().take_dirty();
  names_.large_files().clear();
  hurried_ = false;
  names_.note_durable(names_.tree().changes());
  unsaved_.clear();
  unsaved_problems_.clear();
}

}  // namespace ixfs
