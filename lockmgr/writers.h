// Who may write each index: the holder of its lock, the fences on those who lost that right, and for an index
// with no lock, whoever committed last. Not thread-safe.
#pragma once

#include <memory>
#include <string>

#include "lockmgr/lock_table.h"

namespace ixfs {

// One process's time as an index's writer, from taking the lock until it lets go.
struct Writer {
  enum class Fence : std::uint8_t {
    none,
    but_deletes,  // Its index is being removed, perhaps by itself, and it may finish that.
    all,
  };

  FolderId folder{};
  Process process;
  HandleId handle{};
  std::chrono::steady_clock::time_point since;
  Fence fence = Fence::none;
  std::string cause{};
  bool lock_file_gone = false;
  bool index_dropped = false;
  std::string path{};  // Where it found the folder.
  pid_t opener = 0;    // As in Lock.
  bool wrote = false;
  bool child_wrote = false;  // A descendant has changed the index since the last commit.

  void raise(Fence to, std::string why) {
    if (to <= fence) return;
    fence = to;
    cause = std::move(why);
  }
};

using WriterRef = std::shared_ptr<Writer>;

class Writers {
 public:
  // What a caller is to an index.
  struct Standing {
    enum class Kind : std::uint8_t {
      holder,          // Holds the lock, or descends from the process that does. It may be fenced.
      last_committer,  // Nobody holds the lock.
      bystander,       // Nobody holds the lock.
      rival,           // Someone else holds the lock.
      ousted,          // Held the lock until it was broken.
    };

    Kind kind;
    WriterRef writer;  // The caller's own tenure, or for a rival, the holder's.

    [[nodiscard]] bool fenced() const {
      return (kind == Kind::holder || kind == Kind::ousted) && writer->fence != Writer::Fence::none;
    }
    [[nodiscard]] bool is_writer() const {
      return kind == Kind::last_committer || (kind == Kind::holder && !fenced());
    }
  };

  explicit Writers(Processes& processes) : processes_(processes) {}

  // Follows a change to the folder's locks.
  void follow(FolderId folder, const LockTable& table);
  // Fences the holder, and keeps it fenced after its lock is gone, until it closes the lock file.
  WriterRef oust(FolderId folder, std::string cause);
  // The handle of an ousted writer's lock file is closed. Returns that writer, if any.
  WriterRef closed(FolderId folder, HandleId handle);

  void committed(FolderId folder, pid_t thread);
  void forget(FolderId folder) { last_committers_.erase(folder); }

  [[nodiscard]] Standing standing(FolderId folder, pid_t thread) const;
  [[nodiscard]] WriterRef holder(FolderId folder) const;
  [[nodiscard]] bool has_ousted(FolderId folder) const { return ousted_.contains(folder); }
  // Whether the caller is the ousted writer of some folder that was at that path.
  [[nodiscard]] bool was_ousted_at(const std::string& path, pid_t thread) const;
  // Holders and ousted writers.
  [[nodiscard]] std::vector<WriterRef> all() const;

 private:
  Processes& processes_;
  std::map<FolderId, WriterRef> holders_;
  std::multimap<FolderId, WriterRef> ousted_;
  std::map<FolderId, pid_t> last_committers_;
};

}  // namespace ixfs
