// A fixture: a host with one index, whose writer has made one commit and still holds the lock.
#pragma once

#include "support/checks.h"
#include "support/lucene_writer.h"

namespace ixfs::test {

using NameList = std::vector<std::string>;

struct CommittedIndex {
  static constexpr const char* kFolder = "shards/db/index";

  explicit CommittedIndex(bool passthrough = false) : host({.passthrough = passthrough}) {
    must(writer.open());
    segment = must(writer.add());
    must(writer.commit());
  }

  [[nodiscard]] std::string path(const std::string& name) const { return writer.path(name); }
  [[nodiscard]] NameList published() const { return host.published(kFolder); }

  // What the file holds once the host has lost power and started again.
  std::string after_power_cut(const std::string& file) {
    host.cut_power();
    must(host.start());
    return must(other.read(file));
  }

  Host host;
  Client indexer{host, "indexer"};
  Client other{host, "other"};
  LuceneWriter writer{indexer, kFolder};
  std::string segment;
};

}  // namespace ixfs::test
