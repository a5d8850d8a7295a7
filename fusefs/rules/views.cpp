#include "fusefs/rules/views.h"

namespace ixfs {
namespace {

bool begins_with(const std::vector<std::string>& path, const std::vector<std::string>& start) {
  return start.size() <= path.size() && std::equal(start.begin(), start.end(), path.begin());
}

}  // namespace

void Views::add(const WriterRef& writer, const Inode& folder) {
  if (folder.is_root() || std::ranges::find(views_, writer, &View::writer) != views_.end()) return;
  View view{writer, path_to(folder), {}};
  for (const Inode* at = &folder; !at->is_root(); at = at->parent()) {
    view.ghosts.insert(view.ghosts.begin(), tree_.make(tree_.next_local_number(), at->attributes));
  }
  views_.push_back(std::move(view));
}

void Views::end(const WriterRef& writer) {
  const auto view = std::ranges::find(views_, writer, &View::writer);
  if (view == views_.end()) return;
  for (const InodeRef& ghost : view->ghosts) ghost->superseded = true;
  views_.erase(view);
}

std::pair<const Views::View*, std::size_t> Views::place_of(const Inode& ghost) const {
  for (const View& view : views_) {
    const auto found = std::ranges::find(view.ghosts, &ghost, &InodeRef::get);
    if (found != view.ghosts.end()) return {&view, static_cast<std::size_t>(found - view.ghosts.begin())};
  }
  return {nullptr, 0};
}

Views::Path Views::path_to(const Inode& folder) const {
  if (const auto [view, depth] = place_of(folder); view != nullptr) {
    return {view->path.begin(), view->path.begin() + static_cast<std::ptrdiff_t>(depth) + 1};
  }
  Path path;
  for (const Inode* at = &folder; !at->links.empty(); at = at->parent())
    path.push_back(at->links.front().name);
  std::ranges::reverse(path);
  return path;
}

InodeRef Views::ghost(pid_t process, const Inode& folder, const std::string& name) const {
  if (!folder.linked() && !is_ghost(folder)) return nullptr;
  Path path = path_to(folder);
  path.push_back(name);
  for (const View& view : views_) {
    if (view.writer->process.pid != process || !begins_with(view.path, path)) continue;
    const InodeRef real = folder.child(name);
    if (path.size() == view.path.size() || !real || !real->folder) return view.ghosts[path.size() - 1];
  }
  return nullptr;
}

bool Views::is_private(const Inode& folder, const std::string& name) const {
  Path path = path_to(folder);
  path.push_back(name);
  return std::ranges::any_of(views_, [&](const View& view) { return begins_with(view.path, path); });
}

bool Views::hides(pid_t process, const Inode& folder) const {
  if (!folder.linked()) return false;
  return std::ranges::any_of(views_, [&](const View& view) {
    return view.writer->process.pid == process && begins_with(path_to(folder), view.path);
  });
}

void Views::renew(const Inode& ghost) {
  for (View& view : views_) {
    const auto found = std::ranges::find(view.ghosts, &ghost, &InodeRef::get);
    if (found == view.ghosts.end()) continue;
    (*found)->superseded = true;
    *found = tree_.make(tree_.next_local_number(), ghost.attributes);
    return;
  }
}

std::vector<std::pair<std::string, Attributes>> Views::ancestry(const Inode& ghost) const {
  std::vector<std::pair<std::string, Attributes>> folders;
  const auto [view, depth] = place_of(ghost);
  if (view == nullptr || depth + 1 == view->path.size()) return folders;
  for (std::size_t i = 0; i <= depth; ++i) folders.emplace_back(view->path[i], view->ghosts[i]->attributes);
  return folders;
}

}  // namespace ixfs
