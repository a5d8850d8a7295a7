// The part of Store that opens one, whether its last run ended cleanly or not.
#include "cache/commit/mirror.h"
#include "cache/log.h"
#include "cache/store.h"

namespace ixfs {
namespace {

// A draft may have been truncated or written after its last fsync.
Result<RecordRef> as_found(const RecordRef& record) {
  const std::vector<Span>& spans = record->version.spans;
  if (spans.empty() || spans.front().checksum || spans.front().object->damaged()) return record;
  const FileRef file = TRY(spans.front().object->file());
  const std::uint64_t size = TRY(file->stat()).size;
  spans.front().object->note_rewritten();
  Record found = *record;
  found.version.size = found.version.spans.front().length = std::min(size, found.version.size);
  return RecordRef(std::make_shared<const Record>(std::move(found)));
}

}  // namespace

Store::Store(Disk& disk, Clock& clock, std::unique_ptr<ObjectStore> objects, std::unique_ptr<Ledger> ledger,
             const Options& options)
    : disk_(disk),
      clock_(clock),
      role_(options.role.value_or(ledger->header().role)),
      objects_(std::move(objects)),
      ledger_(std::move(ledger)),
      tree_(*objects_, clock),
      indexes_(tree_, retired_, ledger_->published(), clock, options.profiles, options.grace) {}

Result<std::unique_ptr<Store>> Store::open(Disk& disk, Clock& clock, const Options& options) {
  auto objects = std::make_unique<ObjectStore>(disk, clock);
  auto ledger =
      TRY(Ledger::open(disk, *objects, options.role ? Disk::Open::or_create : Disk::Open::existing));
  std::unique_ptr<Store> store(new Store(disk, clock, std::move(objects), std::move(ledger), options));
  TRY(store->recover());
  if (options.role == Role::primary && store->ledger_->header().role != Role::primary)
    TRY(store->become_primary());
  return store;
}

Status Store::recover() {
  TRY(check_objects());
  Changes shown = ledger_->update_since(std::nullopt).changes;
  for (const RecordRef& record : ledger_->local()) {
    if (role_ == Role::primary || is_local(record->key.folder)) {
      shown[record->key] = record->tombstone() ? nullptr : TRY(as_found(record));
    }
  }
  tree_.reserve(ledger_->header().last_number);
  Mirror(tree_, indexes_, retired_, *kernel_).show(shown);
  if (role_ != Role::primary) return {};
  resume_indexes();
  for (const RecordRef& record : ledger_->local()) {
    const Inode* folder = tree_.folder(record->key.folder);
    const InodeRef database = folder != nullptr ? journalled_by(*folder, record->key.name) : nullptr;
    const InodeRef journal = tree_.find(record->key);
    if (database && database->database && journal && journal->content) {
      database->in_transaction = journal_is_live(*journal->content);
    }
  }
  return {};
}

Status Store::check_objects() {
  std::set<ObjectId> present;
  for (const std::string& name : TRY(disk_.list(ObjectStore::kFolder))) {
    const std::optional<ObjectId> id = ObjectId::parse(name);
    if (id && id->text() == name) present.insert(*id);
  }
  for (const auto& [id, problem] : ledger_->damage()) {
    if (const ObjectRef object = objects_->find(id)) objects_->remember(*object, problem);
  }
  bool newly_missing = false;
  for (ObjectRef object = objects_->after({}); object; object = objects_->after(object->id())) {
    if (present.erase(object->id()) > 0) continue;
    newly_missing = newly_missing || !object->damaged();
    object->condemn("its file is missing from the store");
  }
  for (const ObjectId id : present) strays_.push_back(objects_->adopt(id));

  // If objects are missing, the catalog may be an old copy, and the strays all that is left of newer commits.
  if (newly_missing && !strays_.empty()) {
    log::warning("{} objects that the catalog does not name are kept until the next start", strays_.size());
  } else if (role_ == Role::primary) {
    strays_.clear();
  }
  return {};
}

// Works out again what each index was owed when the last run ended.
void Store::resume_indexes() {
  for (const InodeNumber number : indexes_.all()) {
    Inode& folder = *tree_.folder(number);
    Index& index = *folder.index();
    for (const RecordRef& record : indexes_.commit_of(folder)) {
      const InodeRef file = folder.child(record->key.name);
      if (!file || ledger_->local().find(record->key)) continue;
      file->sealed = index.committed && index.info.profile->traits(record->key.name).write_once;
    }
    for (const RecordRef& record : ledger_->local().in(number)) {
      if (record->lost) {
        index.lost.insert(record->key.name);
        index.lost_since = clock_.wall();
      } else if (record->tombstone()) {
        indexes_.note_deletes(folder);
      }
      if (record->copied) indexes_.note_copy(folder);
    }
  }
}

Status Store::become_primary() {
  Batch batch{ledger_->header()};
  if (batch.header.volume == VolumeId::none) batch.header.volume = VolumeId{clock_.random()};
  batch.header.role = Role::primary;
  batch.header.gaps.clear();
  ++batch.header.position.epoch;
  batch.header.advance(objects_->history());
  batch.published[Key{}] = std::make_shared<const Record>(Tree::describe({}, *tree_.root()));
  return write_and_show(batch, {});
}

}  // namespace ixfs
