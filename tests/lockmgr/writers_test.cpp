// What each process is to an index.
#include "lockmgr/writers.h"

#include "support/checks.h"
#include "support/fake_processes.h"

namespace ixfs::test {
namespace {

using Kind = Writers::Standing::Kind;

constexpr FolderId kWritten{2};

struct Contenders {
  // Each process has one handle, numbered as it is.
  static HandleId handle_of(pid_t process) { return HandleId{static_cast<std::uint64_t>(process)}; }

  void lock(pid_t process, Lock::Mode mode = Lock::Mode::exclusive) {
    const Lock lock{.owner = {.token = static_cast<std::uint64_t>(process)},
                    .mode = mode,
                    .handle = handle_of(process),
                    .process = processes.of_thread(process)};
    REQUIRE(table.set(LockKey::of(kWritten), lock) == LockTable::Outcome::granted);
    writers.follow(kWritten, table);
  }

  [[nodiscard]] Kind kind(pid_t thread) const { return writers.standing(kWritten, thread).kind; }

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
  CHECK_FALSE(writers.holder(kWritten));
}

TEST_CASE_FIXTURE(Contenders, "with no lock, whoever committed last writes") {
  writers.committed(kWritten, processes.add_thread(indexer));
  CHECK(writers.standing(kWritten, indexer).is_writer());
  CHECK(kind(other) == Kind::bystander);
  lock(other);
  lock(other, Lock::Mode::unlock);
  CHECK(kind(indexer) == Kind::bystander);
}

TEST_CASE_FIXTURE(Contenders, "a fence only rises, and lasts as long as the lock") {
  lock(indexer);
  writers.holder(kWritten)->raise(Writer::Fence::all, "first");
  writers.holder(kWritten)->raise(Writer::Fence::but_deletes, "second");
  lock(indexer);
  CHECK(writers.holder(kWritten)->cause == "first");
  CHECK_FALSE(writers.standing(kWritten, indexer).is_writer());
  lock(indexer, Lock::Mode::unlock);
  lock(indexer);
  CHECK(writers.standing(kWritten, indexer).is_writer());
}

TEST_CASE_FIXTURE(Contenders, "an ousted writer stays fenced until it closes its lock file") {
  lock(indexer);
  const WriterRef ousted = writers.oust(kWritten, "its lock was broken");
  lock(indexer, Lock::Mode::unlock);
  lock(other);
  CHECK(kind(other) == Kind::holder);
  CHECK(kind(processes.spawn("child", indexer)) == Kind::ousted);
  CHECK(writers.standing(kWritten, indexer).fenced());

  CHECK_FALSE(writers.closed(kWritten, handle_of(other)));
  CHECK(writers.closed(kWritten, handle_of(indexer)) == ousted);
  CHECK(kind(indexer) == Kind::rival);
}

}  // namespace
}  // namespace ixfs::test
