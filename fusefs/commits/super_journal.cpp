#include "fusefs/commits/super_journal.h"

namespace ixfs {
namespace {

// A super-journal has the main database's name, this, and nine digits.
constexpr std::string_view kSuperJournalMark = "-mj";
constexpr std::size_t kSuperJournalDigits = 9;
// In a journal, its path is followed by a length, a checksum and this magic number.
constexpr std::size_t kTrailerBytes = 16;
constexpr std::string_view kJournalMagic = "\xd9\xd5\x05\xf9\x20\xa1\x63\xd7";

// Nothing if the journal is shorter, or cannot be read.
std::optional<std::string> tail_of(Content& journal, std::size_t bytes) {
  std::string tail(bytes, '\0');
  const std::uint64_t size = journal.size();
  if (size < bytes || !journal.read(size - bytes, tail)) return std::nullopt;
  return tail;
}

}  // namespace

bool is_super_journal(std::string_view name) {
  return name.size() > kSuperJournalDigits &&
         name.substr(0, name.size() - kSuperJournalDigits).ends_with(kSuperJournalMark);
}

bool names_super_journal(Content& journal, std::string_view name) {
  const std::optional<std::string> tail = tail_of(journal, name.size() + kTrailerBytes);
  return tail && tail->starts_with(name);
}

bool may_name_super_journal(Content& journal) {
  const std::optional<std::string> tail = tail_of(journal, kJournalMagic.size());
  return !tail || *tail == kJournalMagic;
}

}  // namespace ixfs
