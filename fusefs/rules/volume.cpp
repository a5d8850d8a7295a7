#include "fusefs/rules/volume.h"

#include "cache/base/text.h"

namespace ixfs {
namespace {

constexpr Duration kLong = std::chrono::hours(24);
constexpr Duration kBrief = std::chrono::seconds(1);
constexpr off_t kBlockBytes = 4096;
constexpr off_t kSectorBytes = 512;

struct stat stat_of(const Inode& inode) {
  const Attributes& attributes = inode.attributes;
  struct stat stat{};
  stat.st_ino = inode.visible_number();
  stat.st_mode = attributes.mode;
  stat.st_nlink = inode.folder && (inode.linked() || is_local(inode.number)) ? 2 + inode.folder->subfolders
                                                                             : inode.links.size();
  stat.st_uid = attributes.uid;
  stat.st_gid = attributes.gid;
  stat.st_rdev = attributes.device;
  stat.st_blksize = kBlockBytes;
  stat.st_atim = to_timespec(attributes.accessed);
  stat.st_mtim = to_timespec(attributes.modified);
  stat.st_ctim = to_timespec(attributes.changed);
  off_t stored = 0;
  if (inode.content) {
    stat.st_size = static_cast<off_t>(inode.content->size());
    stored = std::min(stat.st_size, static_cast<off_t>(inode.content->stored_bytes()));
  } else if (inode.folder) {
    stat.st_size = stored = kBlockBytes;
  } else if (S_ISLNK(attributes.mode)) {
    stat.st_size = static_cast<off_t>(attributes.extras->target.size());
  }
  stat.st_blocks = (stored + kBlockBytes - 1) / kBlockBytes * (kBlockBytes / kSectorBytes);
  return stat;
}

}  // namespace

Entry Volume::entry(const InodeRef& inode) {
  std::ignore = tree().refresh(*inode);  // At worst the size is the last one known.
  Entry entry{inode, stat_of(*inode)};
  if (is_local(inode->number)) return entry;

  if (!replica()) {
    entry.unsaved = inode->content && !store_.names().durable(*inode);
    // Every change comes through the kernel, which therefore knows, except that a write clears set-id bits.
    entry.name_lasts = inode->linked() ? kLong : Duration();
    entry.stat_lasts = (inode->attributes.mode & (S_ISUID | S_ISGID)) != 0 ? Duration() : kLong;
  } else if (inode->folder || traits_of(*inode).write_once) {
    entry.name_lasts = kLong;
    entry.stat_lasts = kBrief;
  }
  return entry;
}

void Volume::await_idle(StoreLock& lock, const Inode& folder) {
  while (folder.index() != nullptr && folder.index()->busy) {
    kernel_.step_aside();
    store_.names().await_progress(lock);
  }
}

void Volume::note(const Change& change, std::string remark) {
  trace_.add(change.folder->number, {store_.clock().wall(), processes_.of_thread(change.caller.thread),
                                     change.action(), change.name, std::move(remark)});
}

// SQLite's readers make and write a log and a wal-index too, and those need no saving.
void Volume::note_unsaved(const Change& change) {
  if (!unsaved_changes_.wanted() || replica() || !change.file || change.traits.local) return;
  const bool alters = change.gives_name() || change.takes_name() || change.changes_bytes() ||
                      change.kind == Change::Kind::set_attributes;
  if (alters && !change.file->state.ephemeral())
    unsaved_changes_.note(process_of(change.caller), change.file);
}

Instant Volume::follow_saves() {
  // A large file that lags is in no checkpoint yet, whatever the count says.
  if (!unsaved_changes_.empty() && !store_.names().large_files().any_closed())
    unsaved_changes_.note_saved(tree().changes(), store_.names().durable_changes());
  unsaved_changes_.pass_on_from_ended(processes_);
  return unsaved_changes_.empty() ? kNever : kSoon;
}

Status check_current(const Inode& folder) {
  if (!folder.folder) return fail(ENOTDIR);
  return folder.state.superseded() ? fail(ESTALE) : Status();
}

bool refuses_writes(const Inode& file) {
  return file.state.immutable() &&
         (file.links.empty() || std::ranges::any_of(file.links, [&](const Link& link) {
            return traits_of(*link.folder, link.name, &file).write_once;
          }));
}

// Whatever a profile says, a name with a hyphen may be that of one of SQLite's side files.
bool is_data_file(std::string_view name, Traits traits, const Inode* file) {
  return traits.write_once && !traits.commit && name.find('-') == std::string_view::npos &&
         (file == nullptr || !file->state.database());
}

std::string text_of(const Process& process) {
  if (process.pid == 0) return "a process that the daemon cannot see";
  return fmt::format("{} ({})", process.pid, printable(process.command));
}

}  // namespace ixfs
