// The programs on a simulated primary: random changes to indexes and plain files, each noted on a timeline.
// Any of their calls may fail.
#pragma once

#include "machine.h"
#include "support/lucene_writer.h"
#include "timeline.h"

namespace ixfs::test {

constexpr std::array kIndexes{"books", "shop/items", "shop/staging"};
constexpr std::array kPlainFiles{"journal", "shop/prices", "shop/prices.new"};

class Workload {
 public:
  Workload(Machine& primary, Dice& dice) : primary_(primary), dice_(dice) {
    for (const char* path : kIndexes) timelines[path] = {};
    for (const char* path : kPlainFiles) timelines[path] = {};
  }

  // Makes one change, and says which.
  std::string act() {
    std::ignore = client_.make_folders("shop");
    const bool plain = dice_.one_in(3);
    const std::string path = dice_.pick(plain ? kPlainFiles : kIndexes);
    const std::string other = dice_.pick(plain ? kPlainFiles : kIndexes);
    std::string what;
    const Status done = plain ? change_file(path, other, what) : change_index(path, other, what);
    return fmt::format("{} {}: {}", what, path, done ? "done" : done.error().text());
  }

  void close_writers() { writers_.clear(); }

  // Deletes what failed and interrupted commits left behind, as each engine does when it next starts.
  Status tidy() {
    close_writers();
    for (const char* path : kIndexes) {
      if (client_.find(path)) TRY(LuceneWriter(client_, path).open());
    }
    return {};
  }

  std::map<std::string, Timeline> timelines;

 private:
  Status change_index(const std::string& path, const std::string& other, std::string& what) {
    switch (dice_.below(12)) {
      case 0: what = "remove"; return remove(path);
      case 1:
        what = "rebuild";
        TRY(remove(path));
        return commit(path);
      case 2: what = "rename onto " + other; return rename_index(path, other);
      default: what = "commit"; return commit(path);
    }
  }

  Status change_file(const std::string& path, const std::string& other, std::string& what) {
    const std::size_t size = timelines[path].now().value_or("").size();
    switch (dice_.below(8)) {
      case 0: what = "remove"; return remove(path);
      case 1: what = "rename onto " + other; return rename_file(path, other);
      case 2:
      case 3: what = "overwrite"; return write(path, dice_.below(size + 1));
      default: what = "append to"; return write(path, size);
    }
  }

  Status commit(const std::string& path) {
    const auto [writer, fresh] = writers_.try_emplace(path, client_, path, dice_.next());
    Status committed = fresh ? writer->second.open() : Status();
    if (committed) committed = commit_with(writer->second, timelines[path]);
    if (!committed) writers_.erase(writer);
    return committed;
  }

  Status commit_with(LuceneWriter& writer, Timeline& timeline) {
    const std::size_t size = dice_.one_in(60) ? 300 << 10 : 1 + dice_.below(1500);
    TRY(writer.next().files.size() > dice_.below(5) ? writer.merge(size) : writer.add(size));
    TRY(writer.prepare());
    const std::string bytes =
        TRY(client_.read(writer.path("pending_" + commit_file(writer.next().generation))));
    timeline.attempts(bytes);
    TRY(writer.finish());
    timeline.becomes(bytes);
    timeline.acknowledge();
    return writer.delete_unused();
  }

  Status remove(const std::string& path) {
    writers_.erase(path);
    if (!client_.find(path)) return {};
    TRY(client_.remove_tree(path));
    timelines[path].becomes(std::nullopt);
    return maybe_sync_names({path});
  }

  // An index that is already there changes places with the new one.
  Status rename_index(const std::string& from, const std::string& to) {
    if (from == to || !timelines[from].now()) return {};
    writers_.erase(from);
    writers_.erase(to);
    TRY(client_.rename(from, to, client_.find(to) ? RENAME_EXCHANGE : 0));
    const Timeline displaced = timelines[to];
    timelines[to].receives(timelines[from]);
    timelines[from].receives(displaced);
    return maybe_sync_names({from, to});
  }

  Status rename_file(const std::string& from, const std::string& to) {
    if (from == to || !timelines[from].now()) return {};
    TRY(client_.sync(from));
    TRY(client_.rename(from, to));
    timelines[to].becomes(timelines[from].now());
    timelines[from].becomes(std::nullopt);
    return maybe_sync_names({from, to});
  }

  Status maybe_sync_names(const std::vector<std::string>& paths) {
    if (dice_.one_in(2)) return {};
    for (const std::string& path : paths) {
      TRY(client_.sync(path.starts_with("shop/") ? "shop" : "."));
      timelines[path].acknowledge();
    }
    return {};
  }

  Status write(const std::string& path, std::size_t offset) {
    Timeline& timeline = timelines[path];
    const OpenFile file = TRY(client_.open(path, O_WRONLY | O_CREAT));
    if (!timeline.now()) timeline.becomes("");
    const std::string bytes = dice_.bytes(1 + dice_.below(600));
    std::string expected = *timeline.now();
    expected.replace(offset, bytes.size(), bytes);
    if (const Status written = file.write(offset, bytes); !written) {
      // Nothing is promised about how much of a failed write is there.
      std::ignore = remove(path);
      return written;
    }
    timeline.becomes(std::move(expected));
    if (dice_.one_in(2)) return {};
    TRY(file.sync());
    timeline.acknowledge();
    return {};
  }

  Machine& primary_;
  Dice& dice_;
  Client client_{primary_.host, "indexer"};
  std::map<std::string, LuceneWriter> writers_;
};

}  // namespace ixfs::test
