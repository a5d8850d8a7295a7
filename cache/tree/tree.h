// The live tree of names, which serves both roles, and the names that changed since the last checkpoint.
// Guarded by the store's mutex.
#pragma once

#include <unordered_map>

#include "cache/tree/tree_observer.h"

namespace ixfs {

// How long a database's readers have kept its newest commit from showing.
struct Postponement {
  Instant since;
  std::string reader{};  // The one that has held its lock longest, as text.
};

class Tree {
 public:
  // The folder that holds the pins. Its own number is the same on every node and in every run.
  static constexpr InodeNumber kPinsFolder{raw(InodeNumber::first_local) + 1};

  Tree(ObjectStore& objects, Clock& clock, std::size_t awake_files);
  Tree(const Tree&) = delete;
  Tree& operator=(const Tree&) = delete;
  ~Tree();

  [[nodiscard]] const InodeRef& root() const { return root_; }
  [[nodiscard]] const InodeRef& control_folder() const { return control_; }
  // These find only what has a name.
  [[nodiscard]] Inode* folder(InodeNumber number) const;
  [[nodiscard]] Inode* file(InodeNumber number) const;
  [[nodiscard]] InodeRef find(const Key& key) const;
  // `path` is as path_of gives it. If that leads nowhere, these return null, and the last folder on the way.
  [[nodiscard]] InodeRef at(const std::string& path) const;
  [[nodiscard]] InodeRef nearest(const std::string& path) const;

  // Visits each name that has an inode, outside the pins. `visit` must not add or remove any.
  void for_each_awake(
      const std::function<void(Inode& folder, const std::string& name, Inode& inode)>& visit) const;

  // A new inode with no name yet.
  InodeRef make(InodeNumber number, const Attributes& attributes, Version version = {});
  InodeRef make(const Record& record);
  // Another inode with the same attributes and bytes, and no name yet.
  InodeRef twin(Inode& file, InodeNumber number);
  InodeNumber next_number();
  InodeNumber next_local_number() { return last_local_number_ = InodeNumber{raw(last_local_number_) + 1}; }
  [[nodiscard]] InodeNumber last_number() const { return last_number_; }
  void reserve(InodeNumber number);

  // Changes made on this node, which the next checkpoint records. Times are the caller's to set.
  void link(Inode& folder, const std::string& name, const InodeRef& inode);
  InodeRef unlink(Inode& folder, const std::string& name);
  void touch(Inode& inode);
  void touch(const Key& key);
  // As `touch`, for an inode that may be transient. It is not afterwards, unless it is ephemeral.
  void begin_recording(Inode& inode);
  // Works out again whether the folder, and all that is under it, is local by its name.
  void spread_locality(Inode& folder);
  // Catches up with what the kernel wrote straight to a file's object.
  Status refresh(Inode& file);
  // Sets the mtime and ctime of a file or folder to now.
  void note_modified(Inode& inode);
  // Makes that name the file's first, if it is one of its names.
  void put_first(Inode& file, const Link& name) const;
  // Two names of one file may have been published with different bytes, and then are two files here. This
  // gives the file a number of its own if it shares one. True if it did.
  bool set_apart(Inode& file);
  // Or they have the same bytes by now. Then this gives the file's names to the other inode of its number.
  // True if it did.
  bool rejoin(Inode& file);
  // Gives all the names of a file to a new inode that shows `version`.
  InodeRef supersede(Inode& file, Version version);
  // The same for a database, with its newest record. Its connections keep the old inode.
  InodeRef renew(Inode& database);

  // Changes that the catalog already has.
  void attach(Inode& folder, const std::string& name, const InodeRef& inode);
  InodeRef detach(Inode& folder, const std::string& name);

  // A replica shows a database's newer record only once no reader holds a lock on it. Null ends the wait.
  void postpone(Inode& database, RecordRef record);
  std::map<InodeRef, Postponement>& postponed() { return postponed_; }

  // Whether so many files are awake, or would be with some more, that others had better be asleep.
  [[nodiscard]] bool crowded(std::size_t more = 0) const { return awake_files_ + more > most_awake_files_; }
  [[nodiscard]] std::size_t awake_files() const { return awake_files_; }
  [[nodiscard]] std::vector<InodeNumber> folder_numbers() const;
  // For a regular file with one name. The first destroys its inode, which only the tree may be holding.
  void put_to_sleep(Inode& file, RecordRef record);
  void attach_asleep(Inode& folder, Sleeper file);

  // Null for none. `note_changed` tells it of a change that none of the calls above has made.
  void set_observer(TreeObserver* observer) { observer_ = observer; }
  [[nodiscard]] TreeObserver* observer() const { return observer_; }
  void note_changed(Inode& inode) const {
    if (inode.observed && observer_ != nullptr) observer_->file_changed(inode);
  }

  // The record of an inode as it is now, without its version.
  [[nodiscard]] static Record describe(Key key, const Inode& inode);

  [[nodiscard]] std::uint64_t changes() const { return changes_; }
  std::uint64_t count_change() { return ++changes_; }
  [[nodiscard]] std::optional<Instant> dirty_since() const;
  std::set<Key> take_dirty();

 private:
  void give_names(Inode& file, const InodeRef& heir);

  ObjectStore& objects_;
  Clock& clock_;
  TreeObserver* observer_ = nullptr;
  InodeRef root_;
  InodeRef control_;
  std::unordered_map<InodeNumber, Inode*> folders_;
  // For the calls that make, attach or detach a file, which may have only a stripe of the store's mutex. It
  // keeps them apart while they change `files_`, `awake_files_` or `last_number_`.
  Mutex between_stripes_;
  // Everything that is not a folder. A file that is asleep leads to the folder that holds it.
  absl::btree_map<InodeNumber, Inode*> files_;
  const std::size_t most_awake_files_;
  std::size_t awake_files_ = 0;
  InodeNumber last_number_ = InodeNumber::root;
  InodeNumber last_local_number_ = kPinsFolder;

  std::map<InodeRef, Postponement> postponed_;

  std::uint64_t changes_ = 0;
  std::set<Key> dirty_;
  Instant dirty_since_;
};

}  // namespace ixfs
