// What the notes of writer sessions and of late deletes have in common. Each is lines of text, and is written
// over its last version.
#pragma once

#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>

#include <string>

namespace ixfs {

// A line that cannot be read, since what follows it is left over from a longer note.
constexpr const char* kEndOfNote = "no more\n";

// As std::quoted reads it. A stream would be too slow to write with, since the store's mutex is held.
inline std::string in_quotes(const std::string& text) {
  return absl::StrCat("\"", absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}}), "\"");
}

}  // namespace ixfs
