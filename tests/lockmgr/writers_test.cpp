// What each process is to an index.
#include "lockmgr/writers.h"

#include "support/checks.h"
#include "support/fake_processes.h"

namespace ixfs::test {
namespace {

using Kind = Writers::Standing::Kind;

constexpr FolderId kFolder{2};

struct Contenders {
  // Each process has one handle, numbered as it is.
  static HandleId handle_of(pid_t process) { return HandleId{static_cast<std::uint64_t>(process)}; }

  void lock(pid_t process, Lock::Mode mode = Lock::Mode::exclusive) {
    const Lock lock{.owner = {.token = static_cast<std::uint64_t>(process)},
                    .mode = mode,
                    .handle = handle_of(process),
                    .process = processes.of_thread(process)};
    REQUIRE(table.set(LockKey::of(kFolder), lock) == LockTable::Outcome::granted);
    writers.follow(kFolder, table);
  }

  [[nodiscard]] Kind kind(pid_t thread) const { return writers.standing(kFolder, thread).kind; }

  FakeProcesses processes;
  LockTable table;
  Writers writers{processes};
  pid_t indexer = processes.spawn("indexer");
  pid_t other = processes.spawn("other");
};

TEST_CASE_FIXTURE(Contenders, "the lock's holder writes, with its threads and descendants") {
  CHECK(kind(indexer) == Kind::bystander);
  lock(indexer);
  CHECK(kind(processes.add_thread(indexer)) == Kind::holder);
  CHECK(kind(processes.spawn("grandchild", processes.spawn("child", indexer))) == Kind::holder);
  CHECK(kind(other) == Kind::rival);
  CHECK(kind(0) == Kind::rival);
  lock(indexer, Lock::Mode::unlock);
  CHECK(kind(indexer) == Kind::bystander);
  CHECK(writers.all().empty());
}

TEST_CASE_FIXTURE(Contenders, "a shared lock makes no writer") {
  lock(indexer, Lock::Mode::shared);
  CHECK_FALSE(writers.holder(kFolder));
}

TEST_CASE_FIXTURE(Contenders, "with no lock, whoever committed last writes") {
  writers.committed(kFolder, processes.add_thread(indexer));
  CHECK(writers.standing(kFolder, indexer).is_writer());
  CHECK(kind(other) == Kind::bystander);
  lock(other);
  lock(other, Lock::Mode::unlock);
  CHECK(kind(indexer) == Kind::bystander);
}

TEST_CASE_FIXTURE(Contenders, "a fence only rises, and lasts as long as the lock") {
  lock(indexer);
  writers.holder(kFolder)->raise(Writer::Fence::all, "first");
  writers.holder(kFolder)->raise(Writer::Fence::but_deletes, "second");
  lock(indexer);
  CHECK(writers.holder(kFolder)->cause == "first");
  CHECK_FALSE(writers.standing(kFolder, indexer).is_writer());
  lock(indexer, Lock::Mode::unlock);
  lock(indexer);
  CHECK(writers.standing(kFolder, indexer).is_writer());
}

TEST_CASE_FIXTURE(Contenders, "an ousted writer stays fenced until it closes its lock file") {
  lock(indexer);
  const WriterRef ousted = writers.oust(kFolder, "its lock was broken");
  lock(indexer, Lock::Mode::unlock);
  lock(other);
  CHECK(kind(other) == Kind::holder);
  CHECK(kind(processes.spawn("child", indexer)) == Kind::ousted);
  CHECK(writers.standing(kFolder, indexer).fenced());

  CHECK_FALSE(writers.closed(kFolder, handle_of(other)));
  CHECK(writers.closed(kFolder, handle_of(indexer)) == ousted);
  CHECK(kind(indexer) == Kind::rival);
}

}  // namespace
}  // namespace ixfs::test
