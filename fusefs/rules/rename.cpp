// The part of Names that renames, which is how most engines commit.
#include <linux/fs.h>

#include "fusefs/rules/commits.h"
#include "fusefs/rules/names.h"

namespace ixfs {

struct Names::Move {
  // One end of the rename.
  struct End {
    Volume::Act act;
    Inode& folder;
    InodeRef inode{};
    Traits traits{};
    Standing standing{};
  };

  End source;
  End target;
  unsigned flags;

  [[nodiscard]] bool exchange() const { return (flags & RENAME_EXCHANGE) != 0; }
};

Status Names::rename(const Caller& caller, const InodeRef& from, const std::string& name, const InodeRef& to,
                     const std::string& new_name, unsigned flags) {
  if (flags != 0 && flags != RENAME_NOREPLACE && flags != RENAME_EXCHANGE) return fail(EINVAL);
  Store::Lock lock = volume_.store.lock();
  TRY(volume_.reach(caller, *from));
  TRY(volume_.reach(caller, *to));
  const auto busy = [&] {
    for (const InodeRef& folder : {from, to, to->child(new_name)}) {
      if (folder && folder->index() != nullptr && folder->index()->busy) return folder;
    }
    return InodeRef();
  };
  while (const InodeRef folder = busy()) volume_.await_idle(lock, *folder);

  Move move{
      {{caller, "rename from", *from, name}, *from}, {{caller, "rename to", *to, new_name}, *to}, flags};
  TRY(check(move));
  const InodeRef& inode = move.source.inode;
  if (inode == move.target.inode) return {};

  if (inode->content) volume_.indexes.recognise(*to, new_name, from == to ? name : std::string());
  // rsync gives every file its name by a rename, and may have more of them to bring.
  const bool by_rsync = name.starts_with('.' + new_name + '.');
  const bool commits = !move.exchange() && !by_rsync && is_commit(volume_, caller, *to, new_name, *inode);
  // An engine's own rename is made by the commit, so that it shows only once the commit is durable.
  const bool as_one = commits && from == to && !traits_of(*from, name).claimed &&
                      (!move.target.inode || move.target.inode->links.size() == 1);
  if (commits && !as_one) TRY(volume_.acknowledger.enough());
  if (!as_one) carry_out(move);
  lock.unlock();
  if (!commits) return {};
  return commit_index(volume_, caller, to, new_name, as_one ? name : std::string(),
                      from == to ? Await::replicas : Await::nothing);
}

Status Names::check(Move& move) {
  auto& [source, target, flags] = move;
  for (Move::End* end : {&source, &target}) {
    const pid_t process = volume_.views.empty() ? 0 : volume_.process_of(end->act.caller);
    if (!volume_.views.empty() && volume_.views.ghost(process, end->folder, end->act.name))
      return fail(ESTALE);
    end->inode = end->folder.child(end->act.name);
    end->traits = traits_of(end->folder, end->act.name);
  }
  source.standing =
      TRY(move.exchange() ? volume_.may_add(source.act, source.traits) : volume_.may_remove(source.act));
  target.standing = TRY(volume_.may_add(target.act, target.traits));

  if (!source.inode || (move.exchange() && !target.inode)) return fail(ENOENT);
  if (target.inode && flags == RENAME_NOREPLACE) return fail(EEXIST);
  if (source.inode == target.inode) return {};
  if (target.folder.within(*source.inode)) return fail(EINVAL);
  if (!target.inode) return {};
  if (source.folder.within(*target.inode)) return fail(move.exchange() ? EINVAL : ENOTEMPTY);
  if (move.exchange()) return {};
  if (source.inode->folder && !target.inode->folder) return fail(ENOTDIR);
  if (!source.inode->folder && target.inode->folder) return fail(EISDIR);
  if (target.inode->folder && target.inode->folder->size() > 0) return fail(ENOTEMPTY);
  return {};
}

void Names::carry_out(const Move& move) {
  const auto& [source, target, flags] = move;
  for (const Move::End* end : {&source, &target}) {
    if (!end->inode || !end->inode->folder) continue;
    volume_.evict_writers(end->act, *end->inode);
    // A finished copy that is renamed into place must get there with its commit.
    volume_.indexes.hurry_copies([&](const Inode& copy) { return copy.within(*end->inode); });
  }

  const auto place = [&](const InodeRef& inode, const Move::End& at) {
    inode->transient = false;
    inode->attributes.changed = volume_.store.clock().wall();
    volume_.tree.link(at.folder, at.act.name, inode);
    volume_.tree.touch(*inode);
  };
  volume_.tree.unlink(source.folder, source.act.name);
  if (move.exchange()) {
    volume_.tree.unlink(target.folder, target.act.name);
    place(target.inode, source);
  } else if (target.inode) {
    drop_link(target.folder, target.act.name);
  }
  place(source.inode, target);

  // A name that engines reuse may be given to another file. One that is written once has lost its own.
  if (!move.exchange() || source.traits.write_once) {
    volume_.removed(source.act, source.folder, source.inode, source.traits, source.standing);
  }
  if (target.inode && target.traits.write_once) {
    volume_.removed(target.act, target.folder, target.inode, target.traits, target.standing);
  }
  if (move.exchange()) volume_.added(source.act, source.folder, *target.inode, true);
  volume_.added(target.act, target.folder, *source.inode, source.traits.plain());
}

}  // namespace ixfs
