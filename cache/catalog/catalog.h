// The catalog: every record that this node has made durable, kept in memory beside the file that holds them.
// Its references are what keeps an object's file on disk for as long as that file may name it. `write` needs
// the store's catalog mutex and `adopt` both of its mutexes; either one is enough for reading.
#pragma once

#include <deque>

#include "cache/base/store_locks.h"
#include "cache/catalog/catalog_rows.h"

namespace ixfs {

// One transaction.
struct Batch {
  Header header;
  Changes published{};
  Changes local{};
  std::optional<Damage> damage{};
  std::optional<Salts> salts{};
  std::optional<std::string> persisted_role{};
  std::map<InodeNumber, bool> cold{};
  std::optional<Header> previewed_at{};
  bool forks = false;  // Its state does not continue the last, so no replica may be sent just the difference.
  bool restores = false;       // It has a restore, so the state that it replaces is a milestone.
  Snapshots::Edit thinning{};  // For a batch that publishes nothing.
};

// Counts the batches that this run has published. Unlike a position, it also moves when a gap is mended.
enum class Revision : std::uint64_t {};

// What brings a replica to this node's state. Holding it pins every object that it names.
struct Update {
  Header header;
  Changes changes;
  bool whole = false;  // The changes list the whole volume, so whatever they leave out is gone.
  Revision revision{};

  // The sum of its files' sizes.
  [[nodiscard]] std::uint64_t bytes() const;
};

class Catalog {
 public:
  // A replica further behind than this many changed names is sent the whole list.
  static constexpr std::size_t kMaxRememberedKeys = 100'000;

  // Fails with a message fit for the operator if the folder is not a store that this version can use.
  static Result<std::unique_ptr<Catalog>> open(Disk& disk, ObjectStore& objects, Disk::Open how);

  // Reads a catalog that another daemon is using, and writes nothing. It must then take that file over before
  // it is written to. Its snapshots are empty until then.
  static Result<std::unique_ptr<Catalog>> read_ahead(Disk& disk, ObjectStore& objects);
  // Once the other daemon has gone. Returns the keys that have changed meanwhile, in either layer.
  Result<std::set<Key>> take_over();

  Catalog(Disk& disk, ObjectStore& objects) : disk_(disk), objects_(objects) {}

  [[nodiscard]] const Header& header() const { return header_; }
  [[nodiscard]] const State& published() const { return published_; }
  [[nodiscard]] const State& local() const { return local_; }
  // The local record of that name, which may be a tombstone, or else the published one.
  [[nodiscard]] RecordRef recorded(const Key& key) const;
  [[nodiscard]] const Snapshots& snapshots() const { return snapshots_; }
  [[nodiscard]] const Damage& damage() const { return damage_; }
  [[nodiscard]] const Salts& salts() const { return salts_; }
  // The indexes and databases whose bytes a bounded cache does not keep.
  [[nodiscard]] const std::set<InodeNumber>& cold() const { return cold_; }
  [[nodiscard]] std::uint64_t transactions() const { return transactions_; }
  // Kept for replication, which alone can read it.
  [[nodiscard]] const std::string& persisted_role() const { return persisted_role_; }

  // On a replica, the local layer holds the previews: commits that it shows ahead of its position.
  [[nodiscard]] bool has_previews() const;
  [[nodiscard]] Changes previews() const;
  // The source's state from which the newest of them was taken.
  [[nodiscard]] const Header& previewed_at() const { return previewed_at_; }
  // What is published, with the previews on top.
  [[nodiscard]] RecordRef shown(const Key& key) const;
  [[nodiscard]] std::vector<RecordRef> shown_in(InodeNumber folder) const;

  // Before the first write: has it keep snapshots at that clock's times, or with null, discard those it has.
  void keep_snapshots(Clock* clock);

  // Makes the batch durable. Its objects must have been synced.
  Status write(const Batch& batch) WITH_CATALOG_MUTEX WITHOUT_STORE_MUTEX;
  // Whether a failed write might yet turn up in the catalog.
  [[nodiscard]] bool uncertain() const WITH_CATALOG_MUTEX { return uncertain_.has_value(); }
  void adopt(const Batch& batch) WITH_CATALOG_MUTEX WITH_STORE_MUTEX;

  [[nodiscard]] Revision revision() const { return Revision{forgotten_ + recent_.size()}; }
  // A revision that had all of that position, with no gap, if what has changed since is still known.
  [[nodiscard]] std::optional<Revision> revision_at(Position position) const;
  [[nodiscard]] bool remembers(Revision base) const { return raw(base) >= forgotten_; }
  [[nodiscard]] Update update_since(std::optional<Revision> base) const;

 private:
  struct Step {
    Position before;
    bool had_gaps = false;
    std::vector<Key> keys;
  };

  Status load(Disk::Open how);
  Status take(CatalogRows& rows, const Changes& published, const Changes& local);
  void trust_objects(const Changes& published, const Changes& local);
  Status put_rows(const Batch& batch, const CatalogFile::Put& put) const;
  void keep_reserve();

  Disk& disk_;
  ObjectStore& objects_;
  CatalogFile file_;
  // Between `read_ahead` and `take_over`: the rows of records, by their checksums.
  absl::flat_hash_map<std::int64_t, std::pair<CatalogFile::Layer, Key>> rows_ahead_;

  Header header_;
  Header previewed_at_;
  State published_;
  State local_;
  Snapshots snapshots_;
  std::optional<Snapshots::Edit> written_edit_;  // Between `write` and `adopt`.
  Damage damage_;
  Salts salts_;
  std::set<InodeNumber> cold_;
  std::atomic<std::uint64_t> transactions_ = 0;
  std::string persisted_role_;

  // The objects of the writes that failed since the last good one.
  std::optional<std::set<ObjectRef>> uncertain_;
  bool has_reserve_ = false;

  std::deque<Step> recent_;
  std::size_t recent_keys_ = 0;
  std::uint64_t forgotten_ = 0;
};

}  // namespace ixfs
