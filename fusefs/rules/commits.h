// The moments at which an engine's own call becomes a commit.
#pragma once

#include "fusefs/rules/volume.h"

namespace ixfs {

// Whether giving `file` that name, or syncing it under that name, commits. With the store's mutex.
bool is_commit(Volume& volume, const Caller& caller, const Inode& folder, const std::string& name,
               const Inode& file);

// Returns once the in-sync replicas hold all that is published, and fails unless this node has been the
// primary of that epoch throughout. `subject` is the index or plain file that they must not hold back. With
// no mutex.
Status acknowledge(Volume& volume, std::uint64_t epoch, InodeNumber subject);

// A rename across folders holds a lock on the whole mount, so it cannot wait for replicas.
enum class Await : std::uint8_t { replicas, nothing };

// Commits the index, renaming `source` onto `name` in the same step if it is given. With no mutex.
Status commit_index(Volume& volume, const Caller& caller, const InodeRef& folder, const std::string& name,
                    const std::string& source = {}, Await await = Await::replicas);

// SQLite's transactions, seen through its journal. With the store's mutex.
// Recognises a database when its journal is opened by whoever has reserved it for writing.
void recognise_database(Volume& volume, const Inode& folder, const std::string& journal);
// Gives missing replicas a while to come, without the mutex, if a transaction is about to begin.
void await_replicas_to_begin(Volume& volume, Store::Lock& lock, const Inode& folder,
                             const std::string& journal);
// Fails with too few replicas in sync, since its end cannot be refused.
Status begin_transaction(Volume& volume, const Inode& folder, const std::string& journal);
// The database whose transaction has ended, if any. The caller commits it before replying, which lets go of
// the mutex.
InodeRef end_transaction(Volume& volume, const Inode& folder, const std::string& journal);
Status commit_transaction(Volume& volume, Store::Lock& lock, const InodeRef& database);

}  // namespace ixfs
