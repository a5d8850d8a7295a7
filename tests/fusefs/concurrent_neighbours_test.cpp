// Indexes that commit at the same time: what they share, and what one's trouble costs the others.
#include <list>
#include <thread>

#include "committed_index.h"
#include "support/gate.h"

namespace ixfs::test {
namespace {

struct Neighbours : CommittedIndex {
  static constexpr std::size_t kCount = 8;

  Neighbours() {
    while (neighbours.size() < kCount) {
      LuceneWriter& one =
          neighbours.emplace_back(Client(host), fmt::format("tenant{}/index", neighbours.size()));
      must(one.open());
      must(one.add());
      must(one.prepare());
    }
  }

  // Lines their commits up behind a checkpoint that the disk holds up, and then lets that go.
  std::vector<Status> commit_together(const std::function<void()>& before_release = [] {}) {
    must(other.write("plain", "bytes"));
    std::vector<std::future<Status>> calls;
    Gate gate(host.disk, Op::sync, CatalogFile::kFile);
    auto first = std::async(std::launch::async, [&] { return host.store().committer().checkpoint(); });
    gate.await_arrival();
    for (LuceneWriter& one : neighbours)
      calls.push_back(std::async(std::launch::async, &LuceneWriter::finish, &one));
    while (host.store().committer().queue().waiting() < 1 + kCount) std::this_thread::yield();
    before_release();
    gate.release();
    must(first.get());
    std::vector<Status> outcomes;
    std::ranges::transform(calls, std::back_inserter(outcomes), &std::future<Status>::get);
    return outcomes;
  }

  [[nodiscard]] std::uint64_t sequence() const {
    const StoreLock lock = host.store().lock();
    return host.store().catalog().header().position.sequence;
  }

  void check_commits_are_durable() {
    host.cut_power();
    must(host.start());
    for (const LuceneWriter& one : neighbours)
      CHECK(read_commit(other, one.folder()).value_or(LuceneCommit()) == one.committed());
  }

  std::list<LuceneWriter> neighbours;
};

TEST_CASE_FIXTURE(Neighbours, "commits that wait together share one transaction") {
  const std::uint64_t before = sequence();
  for (const Status& outcome : commit_together()) must(outcome);
  CHECK(sequence() == before + 2);
  check_commits_are_durable();
}

TEST_CASE_FIXTURE(Neighbours, "a commit that is fenced while it waits fails alone") {
  const std::vector<Status> outcomes = commit_together([&] { must(other.rename("tenant0", "taken")); });
  CHECK_FALSE(outcomes.front());
  CHECK(std::ranges::count(outcomes, 0, code_of<void>) == kCount - 1);
  check_commits_are_durable();
}

TEST_CASE_FIXTURE(Neighbours, "a disk call that never returns stalls its own index, and no other") {
  const std::string stuck = path(must(writer.add()));
  const std::string object = file_of(must(other.find(stuck))->content->peek().spans.front().object->id());
  Op op = Op::sync;
  SUBCASE("a sync") {}
  SUBCASE("a read") { op = Op::read; }
  std::future<Status> call;
  Gate gate(host.disk, op, object);
  call = std::async(std::launch::async, [&] { return indexer.sync(stuck); });
  gate.await_arrival();

  for (LuceneWriter& one : neighbours) must(one.finish());
  must(other.write("plain", "bytes"));
  host.tick(StallWatch::kStalledAfter);
  must(host.filesystem().publish_all());
  CHECK(std::ranges::count(host.published("."), "plain") == 1);
  const Problems problems = host.problems();
  REQUIRE(problems.size() == 1);
  CHECK(problems.front().kind == Problem::Kind::disk_stalled);
  CHECK(problems.front().path == stuck);

  gate.release();
  must(call.get());
  CHECK(host.problems().empty());
}

TEST_CASE_FIXTURE(Neighbours,
                  "an append that hangs holds up no checkpoint, and changes nothing that one saved") {
  const OpenFile file = must(other.open("log", O_WRONLY | O_CREAT));
  must(file.write(0, "first"));
  std::future<Status> call;
  Gate gate(host.disk, Op::write, ObjectStore::kFolder);
  call = std::async(std::launch::async, [&] { return file.write(5, " second"); });
  gate.await_arrival();
  for (LuceneWriter& one : neighbours) must(one.finish());

  gate.release();
  must(call.get());
  must(file.write(0, "FIRST"));
  host.kill();
  must(host.start());
  CHECK(must(other.read("log")) == "first");
}

TEST_CASE("a large draft that is committed while it is open is copied with no other commit waiting") {
  CommittedIndex index(true);
  LuceneWriter neighbour(Client(index.host), "neighbour");
  must(neighbour.open());
  std::string bytes = Dice(1).bytes(kLargeChangeBytes);
  const OpenFile creator = must(index.indexer.open(index.path("_open.cfs"), O_WRONLY | O_CREAT));
  must(creator.write(0, bytes));
  must(creator.sync());
  must(index.writer.prepare());

  std::future<Status> call;
  Gate gate(index.host.disk, Op::write, ObjectStore::kFolder);
  call = std::async(std::launch::async, &LuceneWriter::finish, &index.writer);
  gate.await_arrival();
  must(neighbour.add());
  must(neighbour.commit());
  SUBCASE("while it stays as it is") {}
  SUBCASE("and again if more is synced meanwhile") {
    must(creator.write(bytes.size(), "more"));
    must(creator.sync());
    bytes += "more";
  }

  gate.release();
  must(call.get());
  must(creator.write(0, "too late"));
  index.host.cut_power();
  must(index.host.start());
  CHECK(must(index.other.read(index.path("_open.cfs"))) == bytes);
}

TEST_CASE_FIXTURE(Neighbours, "a large plain file whose disk hangs holds up no commit and no quiet folder") {
  const OpenFile file = must(other.open("large", O_WRONLY | O_CREAT));
  must(file.write(0, std::string(kLargeChangeBytes, 'x')));
  const std::string object = file_of(file.handle().inode->content->peek().spans.front().object->id());
  std::future<void> call;
  std::optional<Gate> gate;
  SUBCASE("in a write") {
    gate.emplace(host.disk, Op::write, object);
    call = std::async(std::launch::async, [&] { std::ignore = file.write(kLargeChangeBytes, "more"); });
    gate->await_arrival();
    CHECK(must(other.stat("large")).st_size == kLargeChangeBytes);
  }
  SUBCASE("in the background") {
    gate.emplace(host.disk, Op::sync, object);
    call = std::async(std::launch::async, [&] { host.store().stager().tick(); });
    gate->await_arrival();
    must(other.make_folder("copy"));
    must(other.write("copy/_0.cfs", std::string(kLargeChangeBytes, 'y')));
    must(other.write("copy/segments_1", "commit"));
    host.tick(StallWatch::kStalledAfter);
    CHECK(host.published("copy") == NameList{"_0.cfs", "segments_1"});
    REQUIRE(host.problems().size() == 1);
    CHECK(host.problems().front().path == "large");
  }
  for (LuceneWriter& one : neighbours) must(one.finish());
}

}  // namespace
}  // namespace ixfs::test
