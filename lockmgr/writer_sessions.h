// Who may write each index. A *writer session* is one process's time as an index's writer. It begins when the
// process takes the index's lock, and is then held or revoked:
//
//   none --lock--> held --unlock--> none
//                   |
//                   +--revoke--> revoked --it lets go of the lock file--> none
//
// An engine finds its files by path, so a session that has lost its index bars its process from that path,
// whichever folder is there by then. Callers that the daemon cannot see all have pid 0, so each of them is
// taken for any other. Not thread-safe.
#pragma once

#include <absl/container/btree_map.h>

#include <memory>
#include <string>

#include "lockmgr/lock_table.h"

namespace ixfs {

struct WriterSession {
  enum class State : std::uint8_t { held, revoked };

  State state = State::held;
  FolderId folder{};
  std::string path{};  // Where it found the folder.
  Process process{};
  pid_t opener = 0;   // As in Lock.
  HandleId handle{};  // Of its lock file; 0 if that was opened on an earlier daemon's mount.
  MountedFile lock_file{};
  std::string cause{};  // Why it is revoked or displaced.

  bool displaced = false;  // Its folder has left `path`,
  std::string moved_to{};  // for this one; empty if it was removed.
  FolderId remade{};       // The folder that its process has made there since.

  [[nodiscard]] bool revoked() const { return state == State::revoked; }
  [[nodiscard]] bool fenced() const { return revoked() || displaced; }
  [[nodiscard]] bool inherited() const { return handle == HandleId{}; }
  // Whether that process cannot be told from the session's own.
  [[nodiscard]] bool belongs_to(pid_t pid) const { return pid == process.pid || (pid != 0 && pid == opener); }
};

using SessionRef = std::shared_ptr<WriterSession>;

// For a handle that belongs to no index's writer, and must be fenced all the same.
inline SessionRef revoked_session(std::string cause) {
  return std::make_shared<WriterSession>(
      WriterSession{.state = WriterSession::State::revoked, .cause = std::move(cause)});
}

// What a caller is to an index.
struct Actor {
  enum class Role : std::uint8_t {
    holder,     // It holds the lock, or descends from the process that does.
    committer,  // Nobody holds the lock, and it made the last commit.
    outsider,   // Nobody holds the lock.
    rival,      // Someone else holds the lock.
    fenced,     // Its session has lost this folder, or this path.
  };

  Role role = Role::outsider;
  SessionRef session{};  // The caller's own, or for a rival, the holder's.

  [[nodiscard]] bool is_writer() const { return role == Role::holder || role == Role::committer; }
};

class WriterSessions {
 public:
  explicit WriterSessions(Processes& processes) : processes_(processes) {}

  // The session that holds the folder's lock, which may be revoked; or null.
  [[nodiscard]] SessionRef holder(FolderId folder) const;
  // Those that are revoked or displaced, with or without the lock.
  [[nodiscard]] const std::vector<SessionRef>& fenced() const { return fenced_; }
  [[nodiscard]] std::vector<SessionRef> all() const;
  // `path` is the folder's, and is looked at only while some session is fenced.
  [[nodiscard]] Actor actor(FolderId folder, const std::string& path, pid_t thread) const;

  // Makes it its folder's holder, or if it is revoked already, only bars it.
  SessionRef begin(WriterSession session);
  // As it was in the last daemon of this mount.
  SessionRef take_over(WriterSession session, bool holds_lock);
  void revoke(const SessionRef& session, std::string cause);
  // A revoked session goes on after its lock is taken from it.
  void release_lock(const SessionRef& session);
  // Its folder has moved, and is now at `path`; empty if it was removed.
  void follow_folder(const SessionRef& session, const std::string& path, std::string cause);
  void end(const SessionRef& session);

  // With no lock held, an index's writer is whoever last gave it a commit file.
  void note_committer(FolderId folder, pid_t thread);
  [[nodiscard]] const std::map<FolderId, pid_t>& committers() const { return committers_; }
  void forget(FolderId folder) { committers_.erase(folder); }

 private:
  void refile(const SessionRef& session);
  [[nodiscard]] bool shares_lock(const WriterSession& held, pid_t thread) const;

  Processes& processes_;
  absl::btree_map<FolderId, SessionRef> holders_;
  std::vector<SessionRef> fenced_;
  std::map<FolderId, pid_t> committers_;
};

// The sessions as text, and back. A session that is read is revoked and inherited.
std::string encode_sessions(const std::vector<SessionRef>& sessions);
std::vector<WriterSession> decode_sessions(const std::string& text);

}  // namespace ixfs
