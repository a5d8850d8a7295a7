// What a commit holds, what stays of it once it is superseded, and pins.
#include "cache/past/pins.h"
#include "committed_index.h"

namespace ixfs::test {
namespace {

using namespace std::chrono_literals;

TEST_CASE_FIXTURE(CommittedIndex, "a commit holds the synced files, and shows only at its rename") {
  const std::string added = must(writer.add());
  must(indexer.write(path("_merging.cfs"), "half a merge"));
  must(indexer.write(path("_0_sort.tmp"), "scratch"));
  must(writer.prepare());
  host.settle();
  CHECK(published() == NameList{segment, "segments_1"});
  must(writer.finish());
  CHECK(published() == NameList{segment, added, "segments_1", "segments_2"});
}

TEST_CASE_FIXTURE(CommittedIndex, "a commit file that was never synced commits every claimed name") {
  must(indexer.write(path("_1.cfs"), "unsynced"));
  must(indexer.write(path("pending_segments_2"), "unsynced"));
  must(indexer.rename(path("pending_segments_2"), path("segments_2")));
  host.cut_power();
  must(host.start());
  CHECK(published() == NameList{segment, "_1.cfs", "segments_1", "segments_2"});
  CHECK(must(other.read(path("_1.cfs"))) == "unsynced");
}

TEST_CASE_FIXTURE(CommittedIndex, "a commit file written under its final name commits at its fsync") {
  must(indexer.write(path("segments_2"), "as Lucene 4 does"));
  host.settle();
  CHECK(published() == NameList{segment, "segments_1"});
  must(indexer.sync(path("segments_2")));
  CHECK(published() == NameList{segment, "segments_1", "segments_2"});
}

TEST_CASE_FIXTURE(CommittedIndex,
                  "a node that wakes only at its deadlines finishes its work, and then sleeps") {
  const std::string merged = must(writer.merge());
  must(writer.commit());
  must(other.write("plain", "never synced"));
  const Instant end = host.clock().now() + 2 * host.options.store.grace;
  for (Instant due = kSoon; due != kNever;
       due = std::min({host.store().stager().tick(), host.store().tick(), host.filesystem().tick()})) {
    REQUIRE(due < end);
    host.clock().advance(std::max(due, host.clock().now() + 50ms) - host.clock().now());
    REQUIRE(host.clock().now() < end);
  }
  CHECK(published() == NameList{merged, "segments_2"});
  CHECK(host.published(".") == NameList{"plain", "shards"});
  CHECK_FALSE(other.find(path(segment)));
}

TEST_CASE_FIXTURE(CommittedIndex, "the writer's deletes follow within a second") {
  const std::string merged = must(writer.merge());
  must(writer.commit());
  SUBCASE("while it runs") {}
  SUBCASE("across a crash") {
    must(host.store().committer().checkpoint());
    host.cut_power();
    must(host.start());
  }
  host.tick(1s);
  CHECK(published() == NameList{merged, "segments_2"});
}

TEST_CASE_FIXTURE(CommittedIndex, "a copy is published whole once its folder is quiet") {
  must(other.make_folder("copy"));
  must(other.write("copy/_0.cfs", "first"));
  must(other.write("copy/segments_1", "commit"));
  OpenFile slow = must(other.open("copy/_1.cfs", O_WRONLY | O_CREAT));
  host.settle();
  CHECK(host.published("copy").empty());
  slow.close();
  host.tick(Backlog::kQuiet);
  CHECK(host.published("copy") == NameList{"_0.cfs", "_1.cfs", "segments_1"});
}

TEST_CASE("published bytes never change") {
  for (const bool passthrough : {false, true}) {
    CAPTURE(passthrough);
    CommittedIndex index(passthrough);
    const Client& client = index.indexer;
    const std::string path = index.path("_1.cfs");
    const OpenFile creator = must(client.open(path, O_WRONLY | O_CREAT));
    must(creator.write(0, "published"));
    must(creator.sync());
    must(index.writer.prepare());
    must(index.writer.finish());

    CHECK(code_of(creator.write(0, "X")) == (passthrough ? 0 : EPERM));  // The kernel does not ask us.
    CHECK(must(client.read(path)) == "published");
    CHECK(code_of(client.open(index.path(index.segment), O_RDWR)) == EPERM);
    const OpenFile reopened = must(client.open(index.path(index.segment), O_WRONLY));
    CHECK(code_of(reopened.sync()) == 0);
    CHECK(code_of(reopened.write(0, "X")) == EPERM);
    CHECK(code_of(reopened.truncate(0)) == EPERM);
  }
}

TEST_CASE("a file that is committed while its creator writes through the kernel keeps its other names") {
  CommittedIndex index(true);
  const OpenFile creator = must(index.indexer.open(index.path("_1.cfs"), O_WRONLY | O_CREAT));
  must(creator.write(0, "bytes"));
  must(index.indexer.link(index.path("_1.cfs"), index.path("_1.tmp")));
  must(creator.sync());
  must(index.writer.prepare());
  must(index.writer.finish());
  index.host.kill();
  must(index.host.start());
  CHECK(must(index.other.read(index.path("_1.tmp"))) == "bytes");
}

TEST_CASE_FIXTURE(CommittedIndex,
                  "a draft that a copy of its index has published keeps its bytes under both names") {
  const OpenFile draft = must(indexer.open(path("_1.cfs"), O_WRONLY | O_CREAT));
  must(other.make_folder("copy"));
  for (const std::string& name : NameList{"segments_1", segment, "_1.cfs"})
    must(other.link(path(name), "copy/" + name));
  must(other.sync("copy"));
  must(draft.write(0, "bytes"));
  must(other.rename("copy", "backup"));
  must(host.filesystem().publish_all());
  must(draft.sync());

  host.cut_power();
  must(host.start());
  CHECK(must(other.read(path("_1.cfs"))) == "bytes");
  CHECK(must(other.find(path("_1.cfs"))) == must(other.find("backup/_1.cfs")));
}

TEST_CASE("a scratch folder is still one after a restart") {
  Host host;
  const Client client(host);
  must(client.make_folder("whoosh"));
  for (const char* name : {"whoosh/MAIN_a.seg", "whoosh/_MAIN_1.toc"}) must(client.write(name, "bytes"));
  must(client.make_folders("whoosh/MAIN.tmp/deeper"));
  for (const char* name : {"whoosh/MAIN.tmp/run", "whoosh/MAIN.tmp/deeper/run"})
    must(client.write(name, "scratch"));
  for (int restarts = 0; restarts < 2; ++restarts) {
    must(host.restart());
    host.settle();
    CHECK(host.published("whoosh") == NameList{"MAIN_a.seg", "_MAIN_1.toc"});
    CHECK(must(client.read("whoosh/MAIN.tmp/deeper/run")) == "scratch");
  }
}

TEST_CASE_FIXTURE(CommittedIndex, "new content under a published name is a new inode") {
  const OpenFile reader = must(other.open(path(segment), O_RDONLY));
  const ino_t before = must(other.stat(path(segment))).st_ino;
  must(indexer.write(path(segment), "new", O_TRUNC));
  CHECK(must(other.stat(path(segment))).st_ino != before);
  CHECK(must(other.read(path(segment))) == "new");
  CHECK(must(reader.read()) == writer.committed().files.at(segment));
}

TEST_CASE_FIXTURE(CommittedIndex, "a name that was rolled back can be used again at once") {
  must(indexer.write(path("_9.cfs"), "rolled back", O_EXCL));
  must(indexer.sync(path("_9.cfs")));
  must(indexer.unlink(path("_9.cfs")));
  must(indexer.write(path("_9.cfs"), "committed", O_EXCL));
  must(indexer.sync(path("_9.cfs")));
  must(writer.prepare());
  must(writer.finish());
  host.cut_power();
  must(host.start());
  CHECK(must(other.read(path("_9.cfs"))) == "committed");
}

TEST_CASE_FIXTURE(CommittedIndex,
                  "a deleted file leaves the listing at once, and opens until its grace ends") {
  const std::string bytes = writer.committed().files.at(segment);
  const std::string merged = must(writer.merge());
  must(writer.commit());
  CHECK(must(other.list(kFolder)) == NameList{merged, "segments_2", "write.lock"});
  host.tick(29s);
  CHECK(must(other.read(path(segment))) == bytes);
  host.tick(1s);
  CHECK(code_of(other.read(path(segment))) == ENOENT);
}

TEST_CASE_FIXTURE(CommittedIndex, "a grace ends early") {
  must(writer.merge());
  must(writer.commit());
  REQUIRE(other.find(path(segment)));
  SUBCASE("when the disk is short") {
    host.disk.set_capacity(host.disk.used_bytes() + 1000);
    host.tick(2s);
  }
  SUBCASE("when the name is opened for writing") {
    host.processes.traceable = false;  // Or the lookup would not have shown it.
    CHECK(code_of(other.open(path(segment), O_WRONLY)) == ENOENT);
  }
  SUBCASE("when the index is dropped") { must(indexer.unlink(path("segments_2"))); }
  CHECK(code_of(other.find(path(segment))) == ENOENT);
}

TEST_CASE_FIXTURE(CommittedIndex, "the last 64 commit files stay while their writer holds the lock") {
  for (std::size_t commit = 0; commit <= Retired::kKeptCommitFiles; ++commit) must(writer.commit());
  host.tick(24h);
  CHECK(code_of(other.read(path("segments_1"))) == ENOENT);
  CHECK(code_of(other.read(path("segments_2"))) == 0);
  writer.close();
  host.settle();
  CHECK(code_of(other.read(path("segments_2"))) == ENOENT);
  CHECK(host.leaked_objects().empty());
}

TEST_CASE_FIXTURE(CommittedIndex, "a log's file that was listed can be opened after retention deletes it") {
  must(other.make_folder("log"));
  for (const std::string name : {"log/0.segment", "log/0.index"}) must(other.write(name, name));
  must(other.unlink("log/0.index"));
  CHECK(must(other.list("log")) == NameList{"0.segment"});
  CHECK(must(other.read("log/0.index")) == "log/0.index");
  host.settle();
  CHECK(host.leaked_objects().empty());
}

TEST_CASE_FIXTURE(CommittedIndex, "a pin keeps a whole commit, across a power cut, until it is unpinned") {
  const LuceneCommit pinned = writer.committed();
  must(pin(host.store(), must(other.find(kFolder)), "backup"));
  must(writer.merge());
  must(writer.commit());
  writer.close();
  must(other.remove_tree("shards"));
  host.settle();
  host.cut_power();
  must(host.start());
  host.settle();

  CHECK(must(read_commit(other, ".ixfs/pins/backup")) == pinned);
  CHECK(must(other.list(".")).empty());
  CHECK(code_of(other.unlink(".ixfs/pins/backup/segments_1")) == EROFS);
  CHECK(code_of(other.open(".ixfs/pins/backup/segments_1", O_WRONLY)) == EROFS);
  must(unpin(host.store(), "backup"));
  host.settle();
  CHECK(host.disk.files_in(ObjectStore::kFolder).empty());
}

TEST_CASE_FIXTURE(CommittedIndex, "a pin needs a free name") {
  const InodeRef folder = must(other.find(kFolder));
  must(pin(host.store(), folder, "taken"));
  CHECK(code_of(pin(host.store(), folder, "taken")) == EEXIST);
  CHECK(code_of(pin(host.store(), folder, "a/b")) == EINVAL);
  CHECK(code_of(unpin(host.store(), "free")) == ENOENT);
}

TEST_CASE_FIXTURE(CommittedIndex,
                  "files that come and go between commits leave no name for the next to look at") {
  const auto active_names = [&] {
    const InodeRef folder = must(indexer.find(kFolder));
    const StoreLock lock = host.store().lock();
    return folder->index()->active;
  };
  const auto before = active_names();
  REQUIRE(before);
  for (const char* name : {"_5.cfs", "_5_sort.tmp"}) {
    must(indexer.write(path(name), "flushed, and then merged away"));
    must(indexer.unlink(path(name)));
  }
  CHECK(active_names() == before);
}

TEST_CASE("one fsync saves an index's other small files too, but puts none of them in a commit") {
  Host host;
  const Client indexer(host);
  LuceneWriter writer(indexer, "books");
  must(writer.open());
  const std::string first = must(writer.add());
  const std::string second = must(writer.add());
  must(indexer.write("books/_9.cfs", "of a merge that is under way"));
  must(indexer.sync(writer.path(first)));

  const std::uint64_t transactions = host.store().catalog().transactions();
  must(indexer.sync(writer.path(second)));
  CHECK(host.store().catalog().transactions() == transactions);

  SUBCASE("so a power cut keeps them") {
    host.cut_power();
    must(host.start());
    CHECK(must(indexer.read(writer.path(second))) == writer.next().files.at(second));
  }
  SUBCASE("so the commit has only what was fsynced") {
    must(writer.prepare());
    must(writer.finish());
    CHECK(host.published("books") == std::vector<std::string>{first, second, "segments_1"});
  }
}

}  // namespace
}  // namespace ixfs::test
