#include "lockmgr/writer_sessions.h"

#include <algorithm>
#include <iomanip>
#include <sstream>

#include "lockmgr/note_text.h"

namespace ixfs {
namespace {

bool bars(const WriterSession& session, FolderId folder, const std::string& path) {
  if (folder == session.folder) return session.revoked();
  return path == session.path || (session.displaced && path.starts_with(session.path + '/'));
}

}  // namespace

SessionRef WriterSessions::holder(FolderId folder) const {
  const auto found = holders_.find(folder);
  return found == holders_.end() ? nullptr : found->second;
}

std::vector<SessionRef> WriterSessions::all() const {
  std::vector<SessionRef> sessions = fenced_;
  for (const auto& [folder, session] : holders_) {
    if (!session->fenced()) sessions.push_back(session);
  }
  return sessions;
}

// The nearest relation decides: a process's own session counts before an ancestor's.
Actor WriterSessions::actor(FolderId folder, const std::string& path, pid_t thread) const {
  using Role = Actor::Role;
  const SessionRef held = holder(folder);
  const pid_t pid = processes_.of_thread(thread).pid;
  SessionRef ancestors;
  for (const SessionRef& session : fenced_) {
    // Nothing says when an unseen process has closed a file of an earlier mount, so such a session gives way
    // to whoever holds the lock now. It bars them again once that is free.
    if (!bars(*session, folder, path) || (session->inherited() && held && held->belongs_to(pid))) continue;
    if (session->belongs_to(pid)) return {Role::fenced, session};
    const auto descends_from = [&](pid_t other) { return other != 0 && processes_.in_family(thread, other); };
    // The children of a displaced holder may well be restoring the index: flock LOCK sh -c 'rm ...; cp ...'.
    const bool binds_children = folder == session->folder || !session->displaced;
    if (binds_children && (descends_from(session->process.pid) || descends_from(session->opener)))
      ancestors = session;
  }

  if (held && !held->revoked() && processes_.in_family(thread, held->process.pid))
    return {Role::holder, held};
  if (ancestors) return {Role::fenced, ancestors};
  if (held && !shares_lock(*held, thread)) return {Role::rival, held};
  if (held) return {held->revoked() ? Role::fenced : Role::holder, held};
  const auto last = committers_.find(folder);
  const bool committed = last != committers_.end() && processes_.in_family(thread, last->second);
  return {committed ? Role::committer : Role::outsider};
}

// The lock is also with whoever opened the file, as when a shell has flock(1) take it. If both processes have
// ended, it is with one that cannot be told from any other.
bool WriterSessions::shares_lock(const WriterSession& held, pid_t thread) const {
  const auto ended = [&](pid_t process) { return processes_.of_thread(process).pid == 0; };
  return (held.opener != 0 && processes_.in_family(thread, held.opener)) ||
         (held.process.pid != 0 && ended(held.process.pid) && ended(held.opener));
}

SessionRef WriterSessions::begin(WriterSession session) {
  const bool holds_lock = !session.revoked();
  return take_over(std::move(session), holds_lock);
}

SessionRef WriterSessions::take_over(WriterSession session, bool holds_lock) {
  const SessionRef begun = std::make_shared<WriterSession>(std::move(session));
  if (holds_lock) holders_[begun->folder] = begun;
  committers_.erase(begun->folder);
  refile(begun);
  return begun;
}

void WriterSessions::revoke(const SessionRef& session, std::string cause) {
  if (session->revoked()) return;
  session->state = WriterSession::State::revoked;
  session->cause = std::move(cause);
  refile(session);
}

void WriterSessions::release_lock(const SessionRef& session) {
  if (holder(session->folder) == session) holders_.erase(session->folder);
}

void WriterSessions::follow_folder(const SessionRef& session, const std::string& path, std::string cause) {
  session->displaced = path != session->path;
  session->moved_to = session->displaced ? path : "";
  if (!session->revoked()) session->cause = std::move(cause);
  refile(session);
}

void WriterSessions::end(const SessionRef& session) {
  release_lock(session);
  std::erase(fenced_, session);
}

void WriterSessions::refile(const SessionRef& session) {
  std::erase(fenced_, session);
  if (session->fenced()) fenced_.push_back(session);
}

void WriterSessions::note_committer(FolderId folder, pid_t thread) {
  if (!holders_.contains(folder)) committers_[folder] = processes_.of_thread(thread).pid;
}

// A line for each path that it knows its folder by.
std::string encode_sessions(const std::vector<SessionRef>& sessions) {
  std::string text;
  for (const SessionRef& session : sessions) {
    const auto add = [&](const std::string& path) {
      absl::StrAppend(&text, in_quotes(path), " ", session->process.pid, " ",
                      in_quotes(session->process.command), " ", session->opener, " ",
                      session->lock_file.device, " ", session->lock_file.inode, "\n");
    };
    add(session->path);
    if (!session->moved_to.empty()) add(session->moved_to);
  }
  return text + kEndOfNote;
}

std::vector<WriterSession> decode_sessions(const std::string& text) {
  std::vector<WriterSession> sessions;
  std::istringstream lines(text);
  WriterSession next{.state = WriterSession::State::revoked, .cause = "the daemon was restarted"};
  while (lines >> std::quoted(next.path) >> next.process.pid >> std::quoted(next.process.command) >>
         next.opener >> next.lock_file.device >> next.lock_file.inode) {
    sessions.push_back(next);
  }
  return sessions;
}

}  // namespace ixfs
