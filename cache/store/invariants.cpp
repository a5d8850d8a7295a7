#include "cache/store/invariants.h"

#include "cache/base/text.h"

namespace ixfs {
namespace {

Status expect(bool holds, const Inode& folder, const std::string& name, std::string_view claim) {
  return holds ? Status()
               : fail(EBADMSG, "it is not true of {} that {}", printable(path_of(folder, name)), claim);
}

Status check_inode(Store& store, Inode& folder, const std::string& name,
                   const Inode& inode) WITH_STORE_MUTEX {
  const auto holds = [&](bool condition, std::string_view claim) {
    return expect(condition, folder, name, claim);
  };
  const bool primary = store.role() == Role::primary;
  TRY(holds(std::ranges::count(inode.links, Link{&folder, name}) == 1, "its inode knows that name"));
  TRY(holds(!folder.folder->asleep().contains(name), "it is not both awake and asleep"));
  TRY(holds(!inode.state.retired() && !inode.state.superseded(),
            "a file with a name is neither retired nor superseded"));
  TRY(holds(store.retired().find(Key{folder.number, name}) == nullptr, "a name that exists is not retired"));
  TRY(holds(primary ? !inode.postponed
                    : !inode.state.in_transaction() && !inode.state.deferred() && !inode.state.immutable(),
            "it has no state of the other role"));
  if (const Index* index = folder.index(); index != nullptr && index->active) {
    TRY(holds(primary && (index->active->contains(name) ||
                          is_settled(store.catalog().published(), folder, name, inode)),
              "it is active, or else settled"));
  }
  if (!inode.folder) {
    return holds(!primary || is_local(inode.number) || store.tree().file(inode.number) == &inode,
                 "its number is its own");
  }
  TRY(holds(inode.links.size() == 1 && store.tree().folder(inode.number) == &inode,
            "a folder is in one place"));
  if (const Index* index = inode.index(); index != nullptr && index->active) {
    const auto known = [&](const RecordRef& record) {
      const std::string& file = record->key.name;
      return inode.folder->contains(file) || index->active->contains(file) || !traits_of(inode, file).claimed;
    };
    TRY(holds(std::ranges::all_of(store.catalog().published().in(inode.number), known),
              "the names that it has lost are active"));
  }
  TRY(holds(is_local(inode.number) || inode.folder->local == (primary && traits_of(inode).local),
            "it knows whether it is local"));
  const auto is_folder = [](const auto& entry) { return entry.second->folder != nullptr; };
  TRY(holds(std::ranges::count_if(inode.folder->awake(), is_folder) == inode.folder->subfolders,
            "it counts its subfolders"));
  return holds((inode.index() != nullptr) == store.indexes().all().contains(inode.number),
               "it is listed if it is an index");
}

Status check_catalog(const Catalog& catalog) {
  for (const RecordRef& record : catalog.published()) {
    const bool rooted =
        record->key.folder == InodeNumber::none || catalog.published().folder(record->key.folder);
    if (rooted && !record->tombstone() && !is_local(record->number) && record->version.checksummed())
      continue;
    return fail(EBADMSG, "{} is published, and is not fit to travel",
                printable(catalog.published().path_of(record->key)));
  }
  return {};
}

}  // namespace

Status check_invariants(Store& store) {
  Status checked = check_catalog(store.catalog());
  std::vector<std::tuple<Inode*, std::string, Inode*>> awake;
  store.tree().for_each_awake([&](Inode& folder, const std::string& name, Inode& inode) {
    awake.emplace_back(&folder, name, &inode);
  });
  for (const auto& [folder, name, inode] : awake) {
    if (checked) checked = check_inode(store, *folder, name, *inode);
  }
  for (const InodeNumber number : store.indexes().all()) {
    if (checked && store.tree().folder(number) == nullptr) return fail(EBADMSG, "an index has no folder");
  }
  return checked;
}

}  // namespace ixfs
