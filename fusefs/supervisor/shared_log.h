// A table of entries in memory that the supervisor keeps, so that it outlasts the daemon. Entries are
// appended, and count only once the log's end has moved past them, so a daemon may be killed at any moment.
// The memory has two halves, and when one is mostly outdated entries, the rest are copied to the other. Any
// thread; its mutex is taken last.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "cache/base/mutex.h"
#include "cache/base/result.h"

namespace ixfs {

class SharedLog {
 public:
  // Of the layout, and of the entries in handover.proto.
  static constexpr std::uint64_t kFormat = 1;
  static constexpr std::uint64_t kHalfBytes = 1 << 30;

  // The numbers are part of the format.
  enum class Kind : std::uint8_t {
    greeting = 1,  // The kernel's INIT request.
    lease = 2,
    role = 3,
    node = 4,
    file = 5,
    handle = 6,
    listing = 7,
    locks = 8,
    writers = 9,
    retired = 10,
    unsaved = 11,   // A process with changes that are not in the catalog yet.
    attempt = 12,   // A request that is being tried a second time.
    farewell = 13,  // The last daemon handed everything over.
    ack = 14,       // The value from `ixfs ack`, under the configured one as its id.
    size = 15,
  };

  using Entries = std::map<std::uint64_t, std::string>;  // By id.

  // Takes the memory as it is, or if it is empty, begins a log there. It reads only the format, so the last
  // daemon may still be running.
  static Result<std::unique_ptr<SharedLog>> open(int memory);
  SharedLog(const SharedLog&) = delete;
  SharedLog& operator=(const SharedLog&) = delete;
  ~SharedLog();

  void put(Kind kind, std::uint64_t id, std::string_view value) { append(kind, id, value, false); }
  void erase(Kind kind, std::uint64_t id) { append(kind, id, {}, true); }
  [[nodiscard]] std::map<Kind, Entries> read() const;
  // False once an entry has not fitted, after which no successor can use the log.
  [[nodiscard]] bool whole() const;

 private:
  struct Header;
  struct Frame;

  explicit SharedLog(char* memory) : memory_(memory) {}

  [[nodiscard]] Header& header() const;
  void append(Kind kind, std::uint64_t id, std::string_view value, bool erases);
  // Each with its frame.
  [[nodiscard]] std::vector<std::string_view> current_entries() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void compact() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  char* const memory_;
  mutable Mutex mutex_;
  std::uint64_t live_bytes_ ABSL_GUARDED_BY(mutex_) = 0;  // After the last compaction.
};

}  // namespace ixfs
