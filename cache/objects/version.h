// A version of a file: a prefix of one object, and for a file changed in place, patches on top of it.
#pragma once

#include <algorithm>
#include <vector>

#include "cache/base/containers.h"
#include "cache/objects/object.h"

namespace ixfs {

// A change of this many bytes is *large*: other commits must not have to wait while it is saved or sent.
constexpr std::uint64_t kLargeChangeBytes = 1 << 20;

// The first `length` bytes of an object.
struct Span {
  ObjectRef object;
  std::uint64_t length = 0;
  // Absent until the span is sealed.
  std::optional<Checksum> checksum;

  bool operator==(const Span&) const = default;

  // How many of them are not sealed here: still to be fetched, or on the primary, to be hashed and synced.
  [[nodiscard]] std::uint64_t unsealed_bytes() const {
    return length - std::min(length, object->sealed().value_or(Seal{}).length);
  }
};

// Nearly every file has just one.
using Spans = absl::InlinedVector<Span, 1>;

struct Version {
  static constexpr std::size_t kMaxSpans = 64;
  static constexpr std::uint64_t kMaxSize = 1ULL << 44U;

  std::uint64_t size = 0;
  // The base, which holds bytes at their own offsets, then patches, oldest first. What none covers is zero.
  Spans spans;
  // Counts the changes to the file that were not appends.
  std::uint64_t edits = 0;

  bool operator==(const Version&) const = default;

  // Whether one object holds the whole file as it is.
  [[nodiscard]] bool flat() const { return spans.size() == 1 && spans.front().length == size; }

  [[nodiscard]] std::uint64_t stored_bytes() const {
    std::uint64_t bytes = 0;
    for (const Span& span : spans) bytes += span.length;
    return bytes;
  }

  [[nodiscard]] std::uint64_t unsealed_bytes() const {
    std::uint64_t bytes = 0;
    for (const Span& span : spans) bytes += span.unsealed_bytes();
    return bytes;
  }

  [[nodiscard]] bool checksummed() const {
    return std::ranges::all_of(spans, [](const Span& span) { return span.checksum.has_value(); });
  }

  // False only where the cache is bounded, or while it is being fetched.
  [[nodiscard]] bool held() const {
    return std::ranges::all_of(
        spans, [](const Span& span) { return !span.checksum || span.object->holds(span.length); });
  }

  [[nodiscard]] bool damaged() const {
    return std::ranges::any_of(spans, [](const Span& span) { return span.object->damaged(); });
  }

  [[nodiscard]] bool same_bytes(const Version& other) const {
    return size == other.size && std::ranges::equal(spans, other.spans, [](const Span& a, const Span& b) {
             return a.object == b.object && a.length == b.length;
           });
  }

  // Unlike `same_bytes`, this also holds good for a draft, whose object is changed in place.
  [[nodiscard]] bool unchanged_since(const Version& older) const {
    return same_bytes(older) && edits == older.edits;
  }

  // Whether this is an older version of the same file with more bytes at its end, and nothing else changed.
  [[nodiscard]] bool extends(const Version& older) const {
    return edits == older.edits && size >= older.size;
  }
};

}  // namespace ixfs
