// The moments at which an engine's own call becomes a commit.
#pragma once

#include "fusefs/rules/volume.h"

namespace ixfs {

// Whether giving `file` that name, or syncing it under that name, commits. With the store's mutex.
bool is_commit(Volume& volume, const Caller& caller, const Inode& folder, const std::string& name,
               const Inode& file);

// Commits the index, renaming `source` onto `name` in the same step if it is given. With no mutex.
Status commit_index(Volume& volume, const Caller& caller, const InodeRef& folder, const std::string& name,
                    const std::string& source = {});

// SQLite's transactions, seen through its journal. With the store's mutex.
// Recognises a database when its journal is opened by whoever has reserved it for writing.
void recognise_database(Volume& volume, const Inode& folder, const std::string& journal);
void begin_transaction(const Inode& folder, const std::string& journal);
// The database whose transaction has ended, if any. The caller lets go of the mutex, and commits it before
// replying.
InodeRef end_transaction(Volume& volume, const Inode& folder, const std::string& journal);
Status commit_transaction(Volume& volume, const InodeRef& database);

}  // namespace ixfs
