// Answers a peer's requests for objects, one chunk at a time, so that a large file costs no more memory than
// a small one. It holds no reference between chunks: an object is there for as long as something else pins
// it.
#pragma once

#include <deque>

#include "cache/objects/object_store.h"
#include "replication/protocol/messages.h"

namespace ixfs {

class Supplier {
 public:
  explicit Supplier(ObjectStore& objects) : objects_(objects) {}

  Status want(const wire::Want& want);
  // False if nothing is wanted.
  bool next(wire::Message& message);

 private:
  struct Range {
    std::uint64_t ticket;
    ObjectId object;
    std::uint64_t from;
    std::uint64_t to;
  };

  Result<std::string> read(const Range& range);

  ObjectStore& objects_;
  std::deque<Range> wanted_;
};

}  // namespace ixfs
