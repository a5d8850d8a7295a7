// A SQLite transaction over several databases has a *super-journal*, whose removal commits them all. Each
// database's rollback journal then ends with that file's path.
#pragma once

#include "cache/objects/content.h"

namespace ixfs {

bool is_super_journal(std::string_view name);
// Whether the journal is known to belong to the super-journal that has this name.
bool names_super_journal(Content& journal, std::string_view name);
// False only if the journal is known to belong to none.
bool may_name_super_journal(Content& journal);

}  // namespace ixfs
