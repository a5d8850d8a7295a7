#include "cache/catalog/catalog.h"

#include "cache/base/log.h"
#include "cache/base/text.h"
#include "cache/catalog/catalog_image.h"
#include "cache/catalog/encoding.h"
#include "cache/catalog/folders.h"

namespace ixfs {
namespace {

using Layer = CatalogFile::Layer;

// Space that is given up when the disk is full. Without it the deletes that would free the disk could not
// be recorded, and nothing could ever be collected.
constexpr const char* kReserveFile = "reserve";
constexpr std::size_t kReserveBytes = 256 << 10;

Result<CatalogFile> open_catalog(Disk& disk, Disk::Open how) {
  auto names = TRY(disk.list("."));
  const std::string sqlite_side_file = fmt::format("{}-", CatalogFile::kFile);
  std::erase_if(names,
                [&](const auto& name) { return name == "lost+found" || name.starts_with(sqlite_side_file); });
  const auto has = [&](std::string_view name) { return std::ranges::find(names, name) != names.end(); };
  bool has_objects = false;
  if (has(ObjectStore::kFolder)) {
    TRY(disk.visit_names(ObjectStore::kFolder, [&](std::string_view name) {
      has_objects = ObjectId::parse(name).has_value();
      return !has_objects;
    }));
  }
  if (!has(CatalogFile::kFile)) {
    if (has_objects) return fail(EUCLEAN, "it is missing");
    if (how == Disk::Open::existing)
      return fail(ENOTSUP, "it is not an ixfs store: it has no {}", CatalogFile::kFile);
    if (!names.empty()) {
      return fail(ENOTSUP, "it is not an ixfs store, and it is not empty: give a new or an empty folder");
    }
  }
  CatalogFile catalog = TRY(CatalogFile::open(disk, !has_objects));
  TRY(disk.make_folder(ObjectStore::kFolder));
  TRY(disk.sync_folder("."));
  return catalog;
}

// A bounded cache evicts objects whose records stay, so an object that was trusted ahead may have gone.
Status require_whole_cache(const CatalogRows& rows) {
  return rows.cold.empty() ? Status() : fail(ENOTSUP, "some indexes are not in the cache");
}

void add_objects(const Changes& changes, std::set<ObjectRef>& objects) {
  for (const auto& [key, record] : changes) {
    if (!record) continue;
    for (const Span& span : record->version.spans) objects.insert(span.object);
  }
}

void apply_counting(State& state, const Changes& changes) {
  const auto count = [](const RecordRef& record, int change) {
    if (!record) return;
    for (const Span& span : record->version.spans) span.object->count_names(change);
  };
  for (const auto& [key, record] : changes) {
    count(state.find(key), -1);
    count(record, 1);
  }
  state.apply(changes);
}

}  // namespace

std::uint64_t Update::bytes() const {
  std::uint64_t bytes = 0;
  for (const auto& [key, record] : changes) bytes += record ? record->version.size : 0;
  return bytes;
}

Result<std::unique_ptr<Catalog>> Catalog::open(Disk& disk, ObjectStore& objects, Disk::Open how) {
  auto catalog = std::make_unique<Catalog>(disk, objects);
  const Status opened = catalog->load(how);
  if (opened) return catalog;
  const Error& error = opened.error();
  if (error.code != EUCLEAN)
    return fail(error.code, "cannot open the store {}: {}", disk.name(), error.text());
  return fail(EUCLEAN,
              "the catalog of {} is damaged ({}): run ixfs fsck on it, or move the store aside and "
              "refill an empty one from another node with --follow",
              disk.name(), error.text());
}

Status Catalog::load(Disk::Open how) {
  file_ = TRY(open_catalog(disk_, how));
  CatalogRows rows;
  TRY(file_.read([&](Layer layer, const Key& key, std::string_view body) {
    return rows.add(layer, key, body, objects_);
  }));
  TRY(take(rows, changes_of(rows.published), changes_of(rows.local)));
  snapshots_.load(rows.snapshots, header_, objects_);
  return {};
}

// The other daemon may write while the file is read. A mixture that passes the checks is mended by
// `take_over` like any other difference.
Result<std::unique_ptr<Catalog>> Catalog::read_ahead(Disk& disk, ObjectStore& objects) {
  auto catalog = std::make_unique<Catalog>(disk, objects);
  CatalogRows rows;
  const auto add = [&](Layer layer, const Key& key, std::string_view body) {
    if (layer != Layer::meta) catalog->rows_ahead_[CatalogFile::checksum_of(layer, key, body)] = {layer, key};
    return rows.add(layer, key, body, objects);
  };
  TRY(CatalogFile::read_image(TRY(CatalogImage::load(disk)).bytes(), false, add));
  TRY(require_whole_cache(rows));
  TRY(catalog->take(rows, changes_of(rows.published), changes_of(rows.local)));
  if (catalog->rows_ahead_.size() != catalog->published_.size() + catalog->local_.size())
    return fail(EUCLEAN, "it has two rows of one key");
  return catalog;
}

Result<std::set<Key>> Catalog::take_over() {
  file_ = TRY(CatalogFile::open(disk_, false));
  auto unseen = std::exchange(rows_ahead_, {});
  CatalogRows rows;
  TRY(file_.read_rows([&](Layer layer, const Key& key, std::string_view body) {
    const bool known = layer != Layer::meta && unseen.erase(CatalogFile::checksum_of(layer, key, body)) > 0;
    return known ? Status() : rows.add(layer, key, body, objects_);
  }));
  TRY(require_whole_cache(rows));
  Changes published = changes_of(rows.published);
  Changes local = changes_of(rows.local);
  for (const auto& [layer, key] : std::views::values(unseen))
    (layer == Layer::published ? published : local).try_emplace(key);
  TRY(take(rows, published, local));
  snapshots_.load(rows.snapshots, header_, objects_);

  std::set<Key> keys;
  for (const Changes* changes : {&published, &local}) {
    for (const auto& [key, record] : *changes) keys.insert(key);
  }
  return keys;
}

Status Catalog::take(CatalogRows& rows, const Changes& published, const Changes& local) {
  if (const Status tree = published_.check(published); !tree) return fail(EUCLEAN, "{}", tree.error().text());
  header_ = std::move(rows.header);
  header_.lineage = Shared(std::move(rows.lineage));
  previewed_at_ = std::move(rows.previewed_at);
  previewed_at_.lineage = Shared(std::move(rows.previewed_lineage));
  damage_ = std::move(rows.damage);
  salts_ = std::move(rows.salts);
  cold_ = std::move(rows.cold);
  persisted_role_ = std::move(rows.persisted_role);
  apply_counting(published_, published);
  apply_counting(local_, local);
  trust_objects(published, local);
  return {};
}

void Catalog::keep_snapshots(Clock* clock) {
  if (clock != nullptr) return snapshots_.keep(*clock, header_);
  if (const std::size_t count = snapshots_.past().size(); count > 0)
    log::warning("{} snapshots are discarded, since the store is mounted without --keep-snapshots", count);
  snapshots_.discard();
}

void Catalog::trust_objects(const Changes& published, const Changes& local) {
  std::vector<ObjectRef> unkept;
  for (const Changes* changes : {&published, &local}) {
    for (const auto& [key, record] : *changes) {
      if (!record) continue;
      const bool cold = !cold_.empty() && changes == &published &&
                        cold_.contains(index_holding(*record, published_.folder(record->key.folder)));
      for (const Span& span : record->version.spans) {
        if (cold) unkept.push_back(span.object);
        if (!cold && span.checksum) span.object->trust({span.length, *span.checksum});
      }
    }
  }
  for (const ObjectRef& object : unkept) {
    if (!object->sealed()) object->disclaim();
  }
}

// A former primary's header keeps that role for as long as its local layer is its own.
bool Catalog::has_previews() const {
  return header_.role == Role::replica && previewed_at_.volume != VolumeId::none &&
         !local_.outside_pins().empty();
}

Changes Catalog::previews() const {
  Changes previews;
  if (!has_previews()) return previews;
  for (const RecordRef& record : local_.outside_pins())
    previews.emplace_hint(previews.end(), record->key, record->tombstone() ? nullptr : record);
  return previews;
}

RecordRef Catalog::recorded(const Key& key) const {
  const RecordRef local = local_.find(key);
  return local ? local : published_.find(key);
}

RecordRef Catalog::shown(const Key& key) const {
  RecordRef previewed = has_previews() ? local_.find(key) : nullptr;
  if (!previewed) return published_.find(key);
  return previewed->tombstone() ? nullptr : previewed;
}

std::vector<RecordRef> Catalog::shown_in(InodeNumber folder) const {
  const auto published = published_.in(folder);
  if (!has_previews()) return {published.begin(), published.end()};
  std::vector<RecordRef> records;
  std::ranges::set_union(local_.in(folder), published, std::back_inserter(records), {}, &Record::key,
                         &Record::key);
  std::erase_if(records, [](const RecordRef& record) { return record->tombstone(); });
  return records;
}

Status Catalog::put_rows(const Batch& batch, const CatalogFile::Put& put) const {
  const auto put_meta = [&](const char* name, std::string body) {
    return put({Layer::meta, meta_key(name), std::move(body)});
  };
  TRY(put_meta("header", encode(batch.header)));
  if (batch.header.lineage != header_.lineage) TRY(put_meta("lineage", encode(*batch.header.lineage)));
  if (batch.previewed_at) {
    TRY(put_meta("previewed_header", encode(*batch.previewed_at)));
    if (batch.previewed_at->lineage != previewed_at_.lineage)
      TRY(put_meta("previewed_lineage", encode(*batch.previewed_at->lineage)));
  }
  if (batch.damage) TRY(put_meta("damage", encode(*batch.damage)));
  if (batch.salts) TRY(put_meta("salts", encode(*batch.salts)));
  if (batch.persisted_role) TRY(put_meta("seat", *batch.persisted_role));
  for (const auto& [index, cold] : batch.cold)
    TRY(put({Layer::meta,
             {index, CatalogFile::kColdRow},
             cold ? std::optional<std::string>("1") : std::nullopt}));
  for (const auto& [layer, changes] :
       {std::pair(Layer::published, &batch.published), std::pair(Layer::local, &batch.local)}) {
    for (const auto& [key, record] : *changes)
      TRY(put({layer, key, record ? std::optional(encode(*record)) : std::nullopt}));
  }
  return {};
}

Status Catalog::write(const Batch& batch) {
  TRY(objects_.sync_folder());
  ++transactions_;
  Snapshots::Edit edit = batch.thinning.removed.empty()
                             ? snapshots_.edit_for(batch.published, batch.header, published_, batch.restores)
                             : batch.thinning;
  const auto rows = [&](const CatalogFile::Put& put) -> Status {
    TRY(put_rows(batch, put));
    return snapshots_.put_rows(edit, put);
  };
  Status written = file_.write_from(rows);
  if (!written && written.error().code == ENOSPC && disk_.remove(kReserveFile)) {
    has_reserve_ = false;
    written = file_.write_from(rows);
  }
  if (!written) {
    // SQLite overwrites a failed transaction with the next one. Until then a crash could bring it back.
    if (!uncertain_) uncertain_.emplace();
    add_objects(batch.published, *uncertain_);
    add_objects(batch.local, *uncertain_);
    return written;
  }
  uncertain_.reset();
  written_edit_ = std::move(edit);
  keep_reserve();
  return {};
}

void Catalog::keep_reserve() {
  if (has_reserve_) return;
  const auto space = disk_.space();
  if (!space || space->f_bavail * space->f_frsize < 4 * kReserveBytes) return;
  const auto file = disk_.open(kReserveFile, Disk::Open::or_create);
  has_reserve_ = file && ((*file)->stat().value_or(File::Stat{}).size == kReserveBytes ||
                          (*file)->write(0, std::string(kReserveBytes, '\xff')));
}

void Catalog::adopt(const Batch& batch) {
  if (batch.forks || !batch.published.empty() || batch.header.position != header_.position ||
      batch.header.gaps != header_.gaps) {
    const bool forgets_all = batch.forks || batch.published.size() >= kMaxRememberedKeys;
    Step& step = recent_.emplace_back(Step{header_.position, !header_.gaps.empty(), {}});
    if (const auto keys = std::views::keys(batch.published); !forgets_all)
      step.keys.assign(keys.begin(), keys.end());
    recent_keys_ += step.keys.size() + 1;
    for (; recent_keys_ > (forgets_all ? 0 : kMaxRememberedKeys); ++forgotten_) {
      recent_keys_ -= recent_.front().keys.size() + 1;
      recent_.pop_front();
    }
  }
  header_ = batch.header;
  apply_counting(published_, batch.published);
  apply_counting(local_, batch.local);
  if (const auto edit = std::exchange(written_edit_, std::nullopt)) snapshots_.apply(*edit);
  if (batch.previewed_at) previewed_at_ = *batch.previewed_at;
  if (batch.damage) damage_ = *batch.damage;
  if (batch.salts) salts_ = *batch.salts;
  if (batch.persisted_role) persisted_role_ = *batch.persisted_role;
  for (const auto& [index, cold] : batch.cold) {
    if (cold) {
      cold_.insert(index);
    } else {
      cold_.erase(index);
    }
  }
}

std::optional<Revision> Catalog::revision_at(Position position) const {
  auto step = std::ranges::lower_bound(recent_, position, {}, &Step::before);
  // Behind a gap, names may have come and gone that this node never saw, and so could not tell anyone to
  // remove.
  while (step != recent_.end() && step->had_gaps) ++step;
  if (step == recent_.end() && !header_.gaps.empty()) return std::nullopt;
  if ((step == recent_.end() ? header_.position : step->before) != position) return std::nullopt;
  return Revision{forgotten_ + static_cast<std::uint64_t>(step - recent_.begin())};
}

Update Catalog::update_since(std::optional<Revision> base) const {
  Update update{header_, {}, !base || !remembers(*base), revision()};
  if (!base || update.whole) {
    for (const RecordRef& record : published_)
      update.changes.emplace_hint(update.changes.end(), record->key, record);
    return update;
  }
  for (std::size_t step = raw(*base) - forgotten_; step < recent_.size(); ++step) {
    for (const Key& key : recent_[step].keys) update.changes[key] = published_.find(key);
  }
  return update;
}

}  // namespace ixfs
