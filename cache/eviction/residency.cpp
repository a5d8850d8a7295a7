#include "cache/eviction/residency.h"

#include "cache/catalog/folders.h"

namespace ixfs {

std::uint64_t stored_bytes_of(const std::vector<RecordRef>& records) {
  std::uint64_t bytes = 0;
  for (const RecordRef& record : records) bytes += record->version.stored_bytes();
  return bytes;
}

std::vector<InodeNumber> Residency::indexes_of(const Inode& inode) const {
  if (is_local(inode.number)) return {};
  if (inode.index() != nullptr || (inode.state.database() && inode.linked())) return {inode.number};
  std::vector<InodeNumber> indexes;
  for (const auto& [folder, name] : inode.links) {
    if (traits_of(*folder, name).claimed) indexes.push_back(folder->number);
  }
  std::ranges::sort(indexes, {}, [&](InodeNumber index) {
    return std::tuple(!warm_.contains(index), !wanted_.contains(index), index);
  });
  return indexes;
}

std::vector<RecordRef> Residency::records_of(InodeNumber index) const {
  std::vector<RecordRef> records;
  if (index == InodeNumber::none) return records;
  const State& published = catalog_.published();
  if (const Inode* file = tree_.file(index)) {
    const RecordRef record = published.find(file->key());
    if (record && record->database) records.push_back(record);
  }
  const RecordRef folder = published.folder(index);
  for (const RecordRef& record : published.in(index)) {
    if (index_holding(*record, folder) == index) records.push_back(record);
  }
  return records;
}

void Residency::set_warm(InodeNumber index) {
  Warm& warm = warm_[index];
  const std::uint64_t bytes = stored_bytes_of(records_of(index));
  warm_bytes_ += bytes - std::exchange(warm.bytes, bytes);
}

void Residency::set_cold(InodeNumber index) {
  if (const auto warm = warm_.extract(index)) warm_bytes_ -= warm.mapped().bytes;
}

void Residency::give_up(InodeNumber index) {
  if (wanted_.erase(index) > 0) littered_[index] = clock_.now();
}

void Residency::note_use(InodeNumber index) {
  if (const auto warm = warm_.find(index); warm != warm_.end()) warm->second.used_at = clock_.now();
}

}  // namespace ixfs
