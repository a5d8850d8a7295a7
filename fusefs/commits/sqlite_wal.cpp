#include "fusefs/commits/sqlite_wal.h"

#include <algorithm>

#include "cache/base/log.h"
#include "cache/base/text.h"

namespace ixfs {
namespace {

// By the name that SQLite uses. Another pair of names, as `cp -al` makes, does not keep a log in use.
bool has_its_names(const WalImage& image) {
  const auto& [folder, name] = image.wal_name();
  return folder->child(name) == image.wal() && stem_of(*folder, name, kWalSuffix) == image.database();
}

InodeRef wal_index_of(const WalImage& image) {
  if (!has_its_names(image)) return nullptr;
  const auto& [folder, name] = image.wal_name();
  InodeRef index = folder->child(name.substr(0, name.size() - kWalSuffix.size()).append(kWalIndexSuffix));
  return index && index->content ? index : nullptr;
}

}  // namespace

Result<PendingCommit> SqliteWal::before(StoreLock& lock, const Change& change) {
  if (images_.empty()) return PendingCommit{};
  if (change.kind == Change::Kind::unlink || change.kind == Change::Kind::rename_to)
    return before_name_change(change);
  const ImageRef image = image_for(change);
  if (!image) return PendingCommit{};
  if (change.changes_bytes()) return before_write(lock, change, image);
  if (change.kind == Change::Kind::sync && change.file == image->wal() && change.file->state.ephemeral())
    return PendingCommit{[this, image, handle = change.handle](StoreLock& held)
                             WITH_STORE_MUTEX { return sync(held, image, handle); },
                         true};
  // A writer that dies has its mapping written back before its locks go. If it had not told the others of its
  // last transaction, they will write over that.
  if (change.kind == Change::Kind::close && change.file == wal_index_of(*image) &&
      outlives_writer(*change.file)) {
    return PendingCommit{[this, image, index = change.file](StoreLock& held) WITH_STORE_MUTEX {
                           return update(held, image, [&] { return image->take_back(index->content.get()); });
                         },
                         true};
  }
  return PendingCommit{};
}

void SqliteWal::after(const Change& change) {
  const bool opens = change.kind == Change::Kind::create || change.kind == Change::Kind::open_to_write;
  if (!opens || !change.folder || !change.file->content || volume_.replica()) return;
  if (const InodeRef database = stem_of(*change.folder, change.name, kWalSuffix);
      database && locks_.connected(*database))
    begin(database, change.file);
  if (const ImageRef image = image_for(change); image && image->wal()->state.ephemeral()) hide_log(*image);
}

void SqliteWal::follow_role() {
  if (volume_.replica()) images_.clear();
}

bool SqliteWal::resume_log(StoreLock& lock, const InodeRef& log) {
  const InodeRef database = stem_of(*log->parent(), log->links.front().name, kWalSuffix);
  if (!database) return false;
  begin(database, log);
  const auto found = images_.find(database.get());
  if (found == images_.end()) return false;
  const ImageRef image = found->second.image;
  if (update(lock, image, [&] { return image->recover(); })) return true;
  // The database alone must not be published in place of the image that the catalog has.
  images_.erase(database.get());
  database->committed.reset();
  return false;
}

SqliteWal::ImageRef SqliteWal::image_for(const Change& change) const {
  if (!change.file) return nullptr;
  InodeRef database = change.file->committed ? change.file : nullptr;
  for (const std::string_view suffix : {kWalSuffix, kWalIndexSuffix}) {
    if (!database && change.folder) database = stem_of(*change.folder, change.name, suffix);
  }
  const auto found = images_.find(database.get());
  return found != images_.end() ? found->second.image : nullptr;
}

Result<PendingCommit> SqliteWal::before_write(StoreLock& lock, const Change& change, const ImageRef& image) {
  const auto recover = [&]()
                           WITH_STORE_MUTEX { return update(lock, image, [&] { return image->recover(); }); };
  if (change.file != image->database() && change.file != image->wal() && !change.name.ends_with(kWalSuffix)) {
    // The first connection empties the wal-index, and makes it again from the log.
    if (change.kind == Change::Kind::truncate && locks_.connected(*image->database())) TRY(recover());
    return PendingCommit{};
  }
  if (!is_by_sqlite(change, *image)) {
    TRY(end(lock, image));
    return PendingCommit{};
  }
  if (!image->wal()->state.ephemeral()) TRY(recover());
  if (change.file != image->wal() || !follows(image)) return PendingCommit{};
  if (change.handle != nullptr) images_.at(image->database().get()).last_writer = change.handle->id;
  return PendingCommit{
      [this, image, offset = change.offset, end = change.end](StoreLock& held)
          WITH_STORE_MUTEX { return update(held, image, [&] { return image->follow(offset, end); }); },
      true};
}

PendingCommit SqliteWal::before_name_change(const Change& change) {
  // Of an exchange we are told only one end.
  const bool exchanges = change.kind == Change::Kind::rename_to && change.source == nullptr;
  if (!exchanges && !image_for(change) && (change.source == nullptr || !image_for(*change.source))) return {};
  const auto end_parted = [this](StoreLock& lock) WITH_STORE_MUTEX -> Status {
    std::vector<ImageRef> parted;
    for (const auto& [database, followed] : images_) {
      if (!has_its_names(*followed.image)) parted.push_back(followed.image);
    }
    for (const ImageRef& image : parted) TRY(end(lock, image));
    return {};
  };
  return {end_parted, true};
}

// Whether the image allows for that write. SQLite writes the database only in a checkpoint. A database with
// two names can get a second log, of which the image would know nothing.
bool SqliteWal::is_by_sqlite(const Change& change, const WalImage& image) const {
  if (!has_its_names(image) || (change.file != image.database() && change.file != image.wal())) return false;
  // A log can outlast WAL mode, and a checkpoint needs one that has frames.
  const bool is_rollback_write =
      image.wal()->content->size() <= WalCursor::kHeaderBytes ||
      (change.offset == 0 && journal_mode_of(change.bytes) == JournalMode::rollback);
  if (change.kind == Change::Kind::write && change.file == image.database() && is_rollback_write)
    return false;
  if (locks_.exclusive(*image.database())) return true;
  const InodeRef index = wal_index_of(image);
  return index && (locks_.checkpointing(*index) || (change.file == image.wal() && locks_.writing(*index)));
}

bool SqliteWal::outlives_writer(const Inode& wal_index) const {
  const std::vector<Lock>& held = lock_table_.find(LockKey::of(file_id_of(wal_index)))->held;
  return std::ranges::any_of(held, [&](const Lock& lock) { return lock.owner != held.front().owner; });
}

void SqliteWal::begin(const InodeRef& database, const InodeRef& wal) {
  const bool travels = traits_of(*database).plain() && (wal->state.ephemeral() || traits_of(*wal).plain());
  if (database->committed || !travels || is_being_journalled(*database)) return;
  volume_.tree().put_first(*database, wal->links.front().without(kWalSuffix));
  const ImageRef image = images_[database.get()].image =
      std::make_shared<WalImage>(volume_.store().objects(), database, wal);
  database->committed = std::make_unique<Version>(image->version());
  database->state.set_database(true);
  database->state.end_transaction();
  volume_.tree().touch(*database);
  // A log that has frames goes on travelling until the image has them.
  if (wal->content->size() == 0) hide_log(*image);
}

// Takes a step with the image, and gives checkpoints the result.
Status SqliteWal::update(StoreLock& lock, const ImageRef& image, const std::function<Status()>& step) {
  if (!follows(image)) return volume_.store().writable() ? Status() : fail(ESTALE);
  Status done = work_unlocked(lock, step);
  if (!follows(image)) return done;
  Inode& database = *image->database();
  if (!done && done.error().code == EBADMSG) {
    log::warning("{} travels as plain files, since its log is not in SQLite's format",
                 printable(path_of(database)));
    return end(lock, image);
  }
  if (Version version = image->version(); !version.same_bytes(*database.committed)) {
    *database.committed = std::move(version);
    database.attributes.changed = volume_.store().clock().wall();
    volume_.tree().touch(database);
    volume_.store().committer().hurry();
  }
  if (done && !image->wal()->state.ephemeral()) hide_log(*image);
  return done;
}

Status SqliteWal::sync(StoreLock& lock, const ImageRef& image, const Handle* handle) {
  const std::uint64_t epoch = volume_.store().catalog().header().position.epoch;
  const InodeNumber subject = image->database()->number;
  Status synced = lock.unlocked([&]() -> Status {
    volume_.kernel().step_aside();
    TRY(volume_.acknowledger().await_admission());
    TRY(volume_.store().committer().sync(image->database()));
    return acknowledge(volume_, epoch, subject);
  });
  // If this was a commit's fsync, and not a checkpoint's, SQLite now rolls the transaction back.
  const InodeRef index = synced || !follows(image) ? nullptr : wal_index_of(*image);
  if (index && handle != nullptr && handle->id == images_.at(image->database().get()).last_writer &&
      locks_.writing(*index) && !locks_.checkpointing(*index, handle->opener.pid))
    std::ignore = update(lock, image, [&] { return image->take_back(); });
  return synced;
}

Status SqliteWal::end(StoreLock& lock, const ImageRef& image) {
  TRY(work_unlocked(lock, [&] { return image->finish(); }));
  if (!follows(image)) return {};
  Inode& database = *image->database();
  images_.erase(&database);
  database.committed.reset();
  volume_.tree().touch(database);
  if (image->wal()->state.end_ephemeral()) volume_.tree().touch(*image->wal());
  return {};
}

// It counts as a write, so that a change of role waits for it.
Status SqliteWal::work_unlocked(StoreLock& lock, const std::function<Status()>& work) {
  NodeRole& role = volume_.store().node_role();
  if (!volume_.store().writable()) return fail(ESTALE, "this node has stopped taking changes");
  role.begin_write();
  const absl::Cleanup ended = [&]() WITH_STORE_MUTEX {
    role.end_write();
    if (role.changes_stopped()) volume_.store().names().note_progress();
  };
  return lock.unlocked(work);
}

void SqliteWal::hide_log(const WalImage& image) {
  for (const InodeRef& file : {image.wal(), wal_index_of(image)}) {
    if (!file || file->state.ephemeral()) continue;
    volume_.tree().touch(*file);  // So that the next checkpoint withdraws it.
    volume_.store().names().large_files().end_lag(*file);
    file->state.begin_ephemeral();
    volume_.tree().note_changed(*file);
  }
}

bool SqliteWal::follows(const ImageRef& image) const {
  const auto found = images_.find(image->database().get());
  return found != images_.end() && found->second.image == image;
}

}  // namespace ixfs
