// The reports that answer "who?": who keeps a file alive, who holds a lock, and who did what.
#include "fusefs/control/json.h"
#include "fusefs/control/reports.h"

namespace ixfs::report {
namespace {

constexpr std::size_t kListBytes = 28 << 10;
constexpr std::size_t kTraceBytes = 60 << 10;

bool names(const RecordRef& record, const ObjectRef& object) {
  return std::ranges::count(record->version.spans, object, &Span::object) > 0;
}

json::array refs(Volume& volume, Node& node, const Inode& file, std::size_t max_bytes) {
  List refs(max_bytes);
  for (const auto& [folder, name] : file.links)
    refs.add({{"kind", "name"}, {"path", printable(path_of(*folder, name))}});
  if (const Retired::Name* name = file.retired ? volume.store.retired().find(file) : nullptr) {
    const Duration left = std::max(name->until - volume.store.clock().now(), Duration());
    refs.add({{"kind", "retired"}, {"grace_ms", milliseconds(left)}, {"kept_for_writer", name->kept}});
  }
  if (const auto open = volume.handles.find(&file); open != volume.handles.end()) {
    for (const Handle& handle : open->second) {
      json::object ref = describe(handle.opener);
      ref["kind"] = "open";
      refs.add(std::move(ref));
    }
  }

  const Version version = file.content->peek();
  if (version.spans.empty()) return refs.take();
  const ObjectRef& object = version.spans.front().object;
  const Ledger& ledger = volume.store.ledger();
  for (const RecordRef& pin : ledger.local().in(Tree::kPinsFolder)) {
    if (std::ranges::any_of(ledger.local().in(pin->number),
                            [&](const RecordRef& r) { return names(r, object); })) {
      refs.add({{"kind", "pin"}, {"name", printable(pin->key.name)}});
    }
  }
  const Retired::Name* retired = file.retired ? volume.store.retired().find(file) : nullptr;
  const Key key = file.linked()        ? Key{file.parent()->number, file.links.front().name}
                  : retired != nullptr ? retired->key
                                       : Key{};
  if (const RecordRef record = ledger.published().find(key); record && names(record, object)) {
    refs.add({{"kind", "commit"}, {"position", ledger.header().position.text()}});
  }
  for (const std::string& replica : node.sending(object))
    refs.add({{"kind", "transfer"}, {"node", printable(replica)}});
  return refs.take();
}

// Where the lock is, or nothing if that is not under `scope`.
std::optional<std::string> place_of(Volume& volume, const Inode& scope, const Handle& handle) {
  const Inode* folder =
      handle.lock_folder ? handle.lock_folder.get() : volume.tree.folder(handle.opened_as.folder);
  if (handle.inode->linked()) folder = handle.inode->parent();
  const bool orphan = folder == nullptr || !folder->linked();
  if (scope.folder ? !(orphan ? scope.is_root() : folder->within(scope)) : &scope != handle.inode.get()) {
    return std::nullopt;
  }
  if (handle.inode->linked()) return path_of(*handle.inode);
  const std::string& name = handle.opened_as.name;
  return fmt::format("{} (deleted)", orphan ? handle.lock_folder_path + "/" + name : path_of(*folder, name));
}

json::object describe_lock(Volume& volume, LockKey key, const Lock& lock, const std::string& path) {
  json::object item = describe(lock.process);
  item["path"] = printable(path);
  item["type"] = lock.owner.flock ? "flock" : "fcntl";
  item["mode"] = lock.mode == Lock::Mode::shared ? "shared" : "exclusive";
  item["first"] = lock.first;
  item["last"] = lock.last == Lock::kToEnd ? json::value() : json::value(lock.last);
  item["age_ms"] = milliseconds(volume.store.clock().now() - lock.since);
  const WriterRef writer = key.writer ? volume.writers.holder(FolderId{key.id}) : nullptr;
  const bool is_writer = writer && writer->handle == lock.handle;
  item["writer"] = is_writer;
  if (is_writer && writer->fence != Writer::Fence::none) item["fenced"] = writer->cause;
  return item;
}

}  // namespace

Result<std::string> object(Volume& volume, Node& node, const Inode& inode) {
  if (!inode.content) return fail(ENODATA);
  const Store::Lock lock = volume.store.lock();
  const Version version = inode.content->peek();
  json::array ids;
  bool sealed = !inode.content->draft();
  for (const Span& span : version.spans) {
    ids.emplace_back(span.object->id().text());
    sealed = sealed && span.object->holds(span.length);
  }
  const std::optional<Seal> seal = version.flat() ? version.spans.front().object->sealed() : std::nullopt;
  const auto open = volume.handles.find(&inode);
  const bool passthrough = open != volume.handles.end() ? open->second.front().backing != 0
                                                        : volume.kernel.has_passthrough() &&
                                                              traits_of(inode).write_once && version.flat();
  return json::serialize(json::object{
      {"id", ids.empty() ? json::value() : ids.front()},
      {"patches", json::array(ids.begin() + (ids.empty() ? 0 : 1), ids.end())},
      {"size", version.size},
      {"sealed", sealed},
      {"checksum", seal && seal->length == version.size ? json::value(seal->checksum.text()) : json::value()},
      {"damaged", version.damaged()},
      {"passthrough", passthrough},
      {"refs", refs(volume, node, inode, kListBytes)}});
}

Result<std::string> deleted(Volume& volume, Node& node, const Inode& inode) {
  if (!inode.folder) return fail(ENODATA);
  const Store::Lock lock = volume.store.lock();
  std::map<const Inode*, std::string> files;
  for (const Retired::Name& name : volume.store.retired().in(inode.number))
    files[name.inode.get()] = name.key.name;
  for (const auto& [file, open] : volume.handles) {
    const Key& key = open.front().opened_as;
    if (!file->linked() && key.folder == inode.number) files[file] = key.name;
  }
  List list(2 * kListBytes);
  for (const auto& [file, name] : files) {
    if (!file->content) continue;
    if (!list.add({{"name", printable(name)},
                   {"size", file->content->size()},
                   {"refs", refs(volume, node, *file, 4096)}})) {
      break;
    }
  }
  return json::serialize(list.take());
}

Result<std::string> locks(Volume& volume, Node& /*node*/, const Inode& inode) {
  const Store::Lock lock = volume.store.lock();
  std::map<HandleId, std::string> places;
  for (const auto& [file, open] : volume.handles) {
    for (const Handle& handle : open) {
      if (!handle.has_locked) continue;
      if (const auto place = place_of(volume, inode, handle)) places[handle.id] = *place;
    }
  }
  List holders(kListBytes);
  List waiters(kListBytes);
  for (const auto& [key, entry] : volume.locks.entries()) {
    const auto add = [&, key = key](List& list, const Lock& held) {
      if (places.contains(held.handle)) list.add(describe_lock(volume, key, held, places.at(held.handle)));
    };
    for (const Lock& held : entry.held) add(holders, held);
    for (const LockTable::Waiter& waiter : entry.waiting) add(waiters, waiter.lock);
  }
  return json::serialize(json::object{{"holders", holders.take()}, {"waiters", waiters.take()}});
}

Result<std::string> trace(Volume& volume, Node& /*node*/, const Inode& inode) {
  if (!inode.folder) return fail(ENODATA);
  Store::Lock lock = volume.store.lock();
  const std::vector<Trace::Event> events = volume.trace.of(inode.number);
  lock.unlock();

  std::string text;
  for (const Trace::Event& event : std::views::reverse(events)) {
    const std::string line =
        fmt::format("{} pid {} ({}) {}{}{}{}{}\n", timestamp(event.at), event.by.pid,
                    printable(event.by.command), event.action, event.name.empty() ? "" : " ",
                    printable(event.name), event.remark.empty() ? "" : ": ", event.remark);
    if (text.size() + line.size() > kTraceBytes) break;
    text.insert(0, line);
  }
  return text;
}

}  // namespace ixfs::report
