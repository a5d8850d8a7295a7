// Calls on the data files of different indexes run in parallel, under one stripe each of the store's mutex.
#include <list>
#include <thread>

#include "committed_index.h"
#include "support/gate.h"

namespace ixfs::test {
namespace {

// What Lucene does with each file of a segment before it packs them. It does not go by path, since the kernel
// has the folders' names in its cache, and looking them up would take the whole mutex.
Status use_draft(Filesystem& filesystem, const Caller& caller, const InodeRef& folder,
                 const std::string& name) {
  const Opener::Created draft = TRY(filesystem.opener.create(caller, folder, name, 0644, O_WRONLY));
  filesystem.opener.release(*draft.handle);
  const InodeRef found = TRY(filesystem.lookups.lookup(caller, folder, name)).inode;
  if (filesystem.metadata.get(found).stat.st_ino != draft.entry.stat.st_ino)
    return fail(EIO, "it is another file");
  Handle* reader = TRY(filesystem.opener.open(caller, found, O_RDONLY));
  filesystem.opener.release(*reader);
  return filesystem.names.unlink(caller, folder, name);
}

TEST_CASE("a call that is held up inside one index's stripe leaves the others free") {
  CommittedIndex index(true);
  const Client client(index.host);
  LuceneWriter neighbour(client, "neighbour");
  must(neighbour.open());
  const std::string segment = must(neighbour.add());
  must(neighbour.commit());
  const InodeRef folder = must(client.find("neighbour"));
  REQUIRE(folder->stripe != must(client.find(CommittedIndex::kFolder))->stripe);
  const OpenFile growing = must(index.indexer.open(index.path("_growing.cfs"), O_WRONLY | O_CREAT));
  Filesystem& filesystem = index.host.filesystem();

  std::future<Entry> held_up;
  Gate gate(index.host.disk, Op::stat, ObjectStore::kFolder);
  held_up = std::async(std::launch::async, [&] { return filesystem.metadata.get(growing.handle().inode); });
  gate.await_arrival();

  const Caller& caller = client.caller();
  must(use_draft(filesystem, caller, folder, "_9.doc"));
  const InodeRef committed = must(filesystem.lookups.lookup(caller, folder, segment)).inode;
  Handle* reopened = must(filesystem.opener.open(caller, committed, O_WRONLY));
  must(filesystem.files.sync(caller, committed, reopened));
  filesystem.opener.release(*reopened);
  CHECK(held_up.wait_for(Duration()) == std::future_status::timeout);
}

TEST_CASE("writers of many indexes, and a program that links and moves their files, run together") {
  constexpr int kWriters = 6;
  constexpr int kCommits = 8;
  constexpr int kDraftsPerCommit = 40;
  for (const bool passthrough : {false, true}) {
    CAPTURE(passthrough);
    Host host({.passthrough = passthrough});
    const Client meddler(host);
    std::list<LuceneWriter> writers;
    std::vector<std::future<Status>> work;
    for (int number = 0; number < kWriters; ++number) {
      const Client client(host);
      LuceneWriter& writer = writers.emplace_back(client, fmt::format("index{}", number), number);
      must(writer.open());
      must(writer.commit());
      work.push_back(std::async(std::launch::async, [&host, &writer, client]() -> Status {
        const InodeRef folder = TRY(client.find(writer.folder()));
        for (int commit = 0; commit < kCommits; ++commit) {
          for (int draft = 0; draft < kDraftsPerCommit; ++draft)
            TRY(use_draft(host.filesystem(), client.caller(), folder,
                          draft % 2 == 0 ? "_a.doc" : "_a_sort.tmp"));
          TRY(writer.add());
          TRY(writer.prepare());
          TRY(writer.finish());
          TRY(read_commit(client, writer.folder()));
        }
        return {};
      }));
    }
    // Any of these may fail: it is no index's writer.
    for (int round = 0; work.back().wait_for(Duration()) == std::future_status::timeout; ++round) {
      const auto path = [&](int step) { return fmt::format("index{}/_m.tmp", (round + step) % kWriters); };
      const Result<OpenFile> file = meddler.open(path(0), O_WRONLY | O_CREAT);
      std::ignore = meddler.link(path(0), path(1));
      std::ignore = meddler.rename(path(0), path(2));
      std::ignore = meddler.unlink(path(1));
      std::ignore = meddler.write(fmt::format("index{}/_m.cfs", round % kWriters), "refused");
      host.tick(std::chrono::milliseconds(100));
      std::this_thread::yield();
    }
    for (std::future<Status>& outcome : work) must(outcome.get());

    host.cut_power();
    must(host.start());
    for (const LuceneWriter& writer : writers)
      CHECK(must(read_commit(meddler, writer.folder())) == writer.committed());
  }
}

}  // namespace
}  // namespace ixfs::test
