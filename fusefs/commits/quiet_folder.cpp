#include "fusefs/commits/quiet_folder.h"

#include <filesystem>

namespace ixfs {

void QuietFolder::after(const Change& change) {
  if (change.gives_name() || change.takes_name()) {
    note_change(change, *change.folder, change.traits);
    const bool is_new = change.kind == Change::Kind::make_folder || change.kind == Change::Kind::create;
    if (change.gives_name() && (!is_new || S_ISLNK(change.file->attributes.mode))) note_switch(*change.file);
  } else if (change.changes_bytes() || change.kind == Change::Kind::close) {
    for (const auto& [folder, name] : change.file->links) {
      if (folder->index() != nullptr)
        note_change(change, *folder, traits_of(*folder, name, change.file.get()));
    }
  }
}

void QuietFolder::note_change(const Change& change, const Inode& folder, Traits traits) {
  const Index* index = folder.index();
  if (index == nullptr) return;
  Backlog& backlog = volume_.indexes().backlog();
  if (!traits.claimed) {
    // A copy has other files too, and is not over while they come.
    if (!change.changes_bytes()) backlog.recheck(folder);
  } else if (change.takes_name()) {
    backlog.note_delete(folder);
  } else {
    backlog.note_change(folder);
    if (change.kind != Change::Kind::close && (traits.commit || !index->committed))
      writers_.note_committer(folder, change.caller);
  }
}

// What is renamed into place, or what a link is turned to, must not reach the replicas before the copy that
// it holds.
void QuietFolder::note_switch(const Inode& inode) {
  LargeFiles& large_files = volume_.store().names().large_files();
  large_files.insist_on(inode);
  if (!inode.folder && !S_ISLNK(inode.attributes.mode)) return;
  std::string target;
  if (!inode.folder) {
    const std::filesystem::path path =
        std::filesystem::path(inode.attributes.extras->target).lexically_normal();
    target = (path.has_filename() ? path : path.parent_path()).filename();
  }
  const auto is_reached = [&](const Inode& copy) {
    const Inode* at = &copy;
    while (!at->is_root() && at != &inode && at->links.front().name != target) at = at->parent();
    return !at->is_root();
  };
  for (const LargeFiles::LagRef& lag : large_files.behind(*volume_.tree().root())) {
    if (const InodeRef file = lag->file.lock(); is_reached(*file)) large_files.insist_on(*file);
  }
  // A link is matched by its target's last name alone, so what it hurries may be another, unfinished copy.
  const auto occasion = inode.folder ? Backlog::Occasion::finished : Backlog::Occasion::asked;
  volume_.indexes().backlog().hurry(
      occasion, [&](const Inode& copy) { return is_reached(copy) && !copy.index()->locked; });
}

}  // namespace ixfs
