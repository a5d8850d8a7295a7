#include "cache/tree/tree.h"

#include <unistd.h>

#include <ranges>

#include "cache/catalog/subtree.h"

namespace ixfs {
namespace {

Attributes folder_of_ours(mode_t permissions, WallTime now) {
  return {S_IFDIR | permissions, ::getuid(), ::getgid(), 0, now, now, now};
}

// Indexes that are made alike have numbers a fixed step apart, so the number is scrambled first.
Stripe stripe_of(InodeNumber number) { return (raw(number) * 0x9e3779b97f4a7c15ULL >> 32U) % kStripes; }

}  // namespace

Tree::Tree(ObjectStore& objects, Clock& clock, std::size_t awake_files)
    : objects_(objects),
      clock_(clock),
      root_(make(InodeNumber::root, folder_of_ours(0755, clock.wall()))),
      control_(make(InodeNumber::first_local, folder_of_ours(0555, clock.wall()))),
      most_awake_files_(awake_files) {
  folders_[root_->number] = root_.get();
  // It knows its parent, and its parent does not list it.
  control_->links.push_back({root_.get(), std::string(kControlFolder)});
  attach(*control_, "pins", make(kPinsFolder, control_->attributes));
}

// Emptied one folder at a time, since destroying a deep tree by recursion would overflow the stack.
Tree::~Tree() {
  for (std::vector<InodeRef> folders{root_, control_}; !folders.empty();) {
    const InodeRef folder = std::move(folders.back());
    folders.pop_back();
    folder->folder->asleep_.clear();
    folder->folder->hashed_.clear();
    for (const auto& [name, inode] : std::exchange(folder->folder->awake_, {})) {
      inode->links.clear();
      if (inode->folder) folders.push_back(inode);
    }
  }
}

Inode* Tree::folder(InodeNumber number) const {
  const auto found = folders_.find(number);
  return found == folders_.end() ? nullptr : found->second;
}

Inode* Tree::file(InodeNumber number) const {
  StoreLock::assert_whole();
  const auto found = files_.find(number);
  if (found == files_.end()) return nullptr;
  Folder* holder = found->second->folder.get();
  if (holder == nullptr) return found->second;
  const auto is_it = [&](const Sleeper& file) { return file.record->number == number; };
  return holder->wake(std::find_if(holder->asleep_.begin(), holder->asleep_.end(), is_it)).get();
}

InodeRef Tree::find(const Key& key) const {
  if (key.folder == InodeNumber::none) return root_;
  const Inode* above = folder(key.folder);
  return above != nullptr ? above->child(key.name) : nullptr;
}

InodeRef Tree::nearest(const std::string& path) const {
  InodeRef at = root_;
  for (const auto part : std::views::split(path, '/')) {
    InodeRef next = at->folder ? at->child(std::string(part.begin(), part.end())) : nullptr;
    if (!next) break;
    at = std::move(next);
  }
  return at;
}

InodeRef Tree::at(const std::string& path) const {
  InodeRef at = path.empty() ? nullptr : root_;
  for (const std::string& name : names_in_path(path)) at = at && at->folder ? at->child(name) : nullptr;
  return at;
}

void Tree::for_each_awake(const std::function<void(Inode&, const std::string&, Inode&)>& visit) const {
  for (std::vector<Inode*> folders{root_.get()}; !folders.empty();) {
    Inode& folder = *folders.back();
    folders.pop_back();
    for (const auto& [name, inode] : folder.folder->awake()) {
      visit(folder, name, *inode);
      if (inode->folder) folders.push_back(inode.get());
    }
  }
}

InodeRef Tree::make(InodeNumber number, const Attributes& attributes, Version version) {
  auto inode = std::make_shared<Inode>();
  inode->number = number;
  inode->attributes = attributes;
  inode->stripe = stripe_of(number);
  if (S_ISDIR(attributes.mode)) inode->folder = std::make_unique<Folder>(*this, *inode);
  if (S_ISREG(attributes.mode)) inode->content = std::make_unique<Content>(objects_, std::move(version));
  return inode;
}

InodeRef Tree::make(const Record& record) {
  reserve(record.number);
  InodeRef inode = make(record.number, record.attributes, record.version);
  inode->state = InodeState::of_record(record.database);
  return inode;
}

InodeRef Tree::twin(Inode& file, InodeNumber number) {
  InodeRef twin =
      make(number, file.attributes, file.content->exposed() ? file.content->peek() : file.content->freeze());
  twin->generation = file.generation + 1;
  twin->state = file.state.of_copy();
  return twin;
}

InodeNumber Tree::next_number() {
  const MutexLock lock(between_stripes_);
  return last_number_ = InodeNumber{raw(last_number_) + 1};
}

void Tree::reserve(InodeNumber number) {
  const MutexLock lock(between_stripes_);
  InodeNumber& last = is_local(number) ? last_local_number_ : last_number_;
  last = std::max(last, number);
}

void Tree::attach(Inode& folder, const std::string& name, const InodeRef& inode) {
  folder.folder->add_awake(name, inode);
  folder.folder->activate(name);
  inode->links.push_back({&folder, name});
  if (inode->folder) {
    StoreLock::assert_whole();
    folders_[inode->number] = inode.get();
    ++folder.folder->subfolders;
  } else {
    inode->stripe = folder.stripe.load();
    const MutexLock lock(between_stripes_);
    files_[inode->number] = inode.get();
    ++awake_files_;
  }
  note_changed(*inode);
}

InodeRef Tree::detach(Inode& folder, const std::string& name) {
  InodeRef inode = folder.child(name);
  if (!inode) return nullptr;
  folder.folder->activate(name);
  const auto entry = folder.folder->take_awake(name);
  std::erase(inode->links, Link{&folder, entry.key()});
  if (inode->folder) {
    --folder.folder->subfolders;
    folders_.erase(inode->number);
    return inode;
  }
  if (!inode->links.empty()) inode->stripe = inode->parent()->stripe.load();
  {
    const MutexLock lock(between_stripes_);
    --awake_files_;
    const auto known = files_.find(inode->number);
    if (inode->links.empty() && known != files_.end() && known->second == inode.get()) files_.erase(known);
  }
  note_changed(*inode);
  return inode;
}

std::vector<InodeNumber> Tree::folder_numbers() const {
  const auto numbers = std::views::keys(folders_);
  return {numbers.begin(), numbers.end()};
}

void Tree::put_to_sleep(Inode& file, RecordRef record) {
  for (const Span& span : record->version.spans) span.object->forget_digest();
  Inode& folder = *file.parent();
  Sleeper sleeper{std::move(record), file.generation, file.changed_at > 0, file.state};
  --awake_files_;
  folder.folder->take_awake(sleeper.record->key.name);
  attach_asleep(folder, std::move(sleeper));
}

void Tree::attach_asleep(Inode& folder, Sleeper file) {
  reserve(file.record->number);
  files_[file.record->number] = &folder;
  folder.folder->asleep_.insert(std::move(file));
}

void Tree::link(Inode& folder, const std::string& name, const InodeRef& inode) {
  attach(folder, name, inode);
  if (inode->state.transient()) return;
  touch({folder.number, name});
  inode->changed_at = folder.changed_at = changes_;
  if (inode->folder) spread_locality(*inode);
}

InodeRef Tree::unlink(Inode& folder, const std::string& name) {
  const Key key{folder.number, name};
  InodeRef inode = detach(folder, key.name);
  if (inode && !inode->state.transient()) {
    touch(key);
    folder.changed_at = changes_;
  }
  return inode;
}

void Tree::spread_locality(Inode& folder) {
  StoreLock::assert_whole();
  for (std::vector<Inode*> waiting{&folder}; !waiting.empty();) {
    Inode& next = *waiting.back();
    waiting.pop_back();
    const bool local = traits_of(next).local;
    if (std::exchange(next.folder->local, local) == local) continue;
    if (next.index() != nullptr) next.index()->active.reset();
    for (const auto& [name, inode] : next.folder->entries()) {
      touch({next.number, name});
      if (inode->folder) waiting.push_back(inode.get());
    }
  }
}

void Tree::touch(Inode& inode) {
  note_changed(inode);
  if (inode.state.transient()) return;
  if (inode.is_root()) touch(Key{});
  for (const Link& link : inode.links) touch({link.folder->number, link.name});
  inode.changed_at = changes_;
  inode.state.end_deferral();
  if (inode.folder && !inode.links.empty()) spread_locality(inode);
}

void Tree::touch(const Key& key) {
  StoreLock::assert_whole();
  ++changes_;
  if (dirty_.empty()) dirty_since_ = clock_.now();
  dirty_.insert(key);
}

void Tree::begin_recording(Inode& inode) {
  inode.state.end_transient();
  touch(inode);
}

Status Tree::refresh(Inode& file) {
  if (file.content && TRY(file.content->refresh())) note_modified(file);
  return {};
}

void Tree::note_modified(Inode& inode) {
  inode.attributes.modified = inode.attributes.changed = clock_.wall();
}

void Tree::put_first(Inode& file, const Link& name) const {
  const auto found = std::ranges::find(file.links, name);
  if (found == file.links.end() || found == file.links.begin()) return;
  std::iter_swap(file.links.begin(), found);
  note_changed(file);
}

bool Tree::set_apart(Inode& file) {
  if (files_.try_emplace(file.number, &file).first->second == &file) return false;
  file.number = next_number();
  files_[file.number] = &file;
  touch(file);
  return true;
}

bool Tree::rejoin(Inode& file) {
  Inode* twin = this->file(file.number);
  if (twin == nullptr || twin == &file || !file.content || !twin->content ||
      !twin->content->peek().same_bytes(file.content->peek()))
    return false;
  give_names(file, twin->shared_from_this());
  return true;
}

void Tree::give_names(Inode& file, const InodeRef& heir) {
  const InodeRef old = file.shared_from_this();
  for (const Link& link : std::vector(old->links)) {
    detach(*link.folder, link.name);
    attach(*link.folder, link.name, heir);
  }
  old->state.supersede();
}

InodeRef Tree::supersede(Inode& file, Version version) {
  InodeRef heir = make(file.number, file.attributes, std::move(version));
  heir->generation = file.generation + 1;
  heir->state = file.state.of_copy();
  give_names(file, heir);
  return heir;
}

InodeRef Tree::renew(Inode& database) {
  const InodeRef old = database.shared_from_this();
  const RecordRef record = old->postponed;
  postpone(*old, nullptr);
  InodeRef heir = supersede(*old, record ? record->version : old->content->peek());
  if (record) heir->attributes = record->attributes;
  heir->state.set_database(old->state.database());
  old->state.set_database(true);
  return heir;
}

void Tree::postpone(Inode& database, RecordRef record) {
  if (record) postponed_.try_emplace(database.shared_from_this(), Postponement{clock_.now()});
  if (!record && database.postponed) postponed_.erase(database.shared_from_this());
  database.postponed = std::move(record);
}

Record Tree::describe(Key key, const Inode& inode) {
  Record record{.key = std::move(key), .number = inode.number, .attributes = inode.attributes};
  if (inode.index() != nullptr) record.index = Shared(inode.index()->info);
  record.database = inode.state.database();
  return record;
}

std::optional<Instant> Tree::dirty_since() const {
  return dirty_.empty() ? std::nullopt : std::optional(dirty_since_);
}

std::set<Key> Tree::take_dirty() { return std::exchange(dirty_, {}); }

}  // namespace ixfs
