// A large plain file that nobody has synced, beside an index that goes on committing.
#include "committed_index.h"

namespace ixfs::test {
namespace {

using namespace std::chrono_literals;

struct LargePlainFile : CommittedIndex {
  LargePlainFile() {
    host.settle();
    must(other.make_folder("copies"));
    must(other.write("copies/large", start));
    must(other.sync("copies/large"));
    must(other.write("copies/large", whole, 0));
  }

  void commit_beside_it() {
    must(writer.add());
    must(writer.commit());
  }

  const std::string whole = Dice(1).bytes(2 * kLargeChangeBytes);
  const std::string start = whole.substr(0, 100);
};

TEST_CASE_FIXTURE(LargePlainFile, "a commit neither reads nor syncs a large plain file elsewhere") {
  const std::string object =
      file_of(must(other.find("copies/large"))->content->peek().spans.back().object->id());
  host.disk.set_hook([&](const DiskCall& call) {
    CHECK(call.path != object);
    return Fault::none;
  });
  commit_beside_it();
  CHECK((after_power_cut("copies/large") == start));
  CHECK(must(read_commit(other, kFolder)) == writer.committed());
}

TEST_CASE_FIXTURE(LargePlainFile, "a large plain file that has lagged is saved whole") {
  commit_beside_it();
  std::string path = "copies/large";
  SUBCASE("in the background") { host.tick(1s); }
  SUBCASE("by its fsync") { must(other.sync(path)); }
  SUBCASE("by the fsync of a file beside it") {
    must(other.write("copies/done", "yes"));
    commit_beside_it();
    must(other.sync("copies/done"));
  }
  SUBCASE("by the fsync of its folder") { must(other.sync("copies")); }
  SUBCASE("for a position") { must(host.filesystem().publish_all()); }
  SUBCASE("at a stop") { must(host.restart()); }
  SUBCASE("with its new name") {
    must(other.rename("copies/large", path = "copies/renamed"));
    commit_beside_it();
  }
  SUBCASE("with its folder's new name, even if the first checkpoint fails") {
    must(other.rename("copies", "live"));
    path = "live/large";
    host.disk.fail_next(Op::sync, CatalogFile::kFile, Fault::eio);
    CHECK_FALSE(host.store().committer().checkpoint());
    must(host.store().committer().checkpoint());
  }
  CHECK((after_power_cut(path) == whole));
}

TEST_CASE_FIXTURE(LargePlainFile,
                  "a large plain file that keeps growing is saved as far as it has been staged") {
  const OpenFile file = must(other.open("copies/large", O_WRONLY));
  host.store().stager().tick();
  must(file.write(whole.size(), whole));
  commit_beside_it();
  CHECK((after_power_cut("copies/large") == whole));
}

TEST_CASE_FIXTURE(LargePlainFile, "neither a locked file nor its log lags, since they may be in step") {
  const OpenFile file = must(other.open("copies/large", O_RDWR));
  must(file.lock());
  must(other.write("copies/large-wal", whole));
  commit_beside_it();
  CHECK((after_power_cut("copies/large") == whole));
  CHECK((must(other.read("copies/large-wal")) == whole));
}

TEST_CASE_FIXTURE(LargePlainFile, "later plain changes wait a while for a large file that is closed") {
  must(other.write("done", "yes"));
  host.clock().advance(Committer::kDelayForLargeFiles - 1s);
  host.store().tick();
  CHECK(host.published(".") == NameList{"copies", "shards"});
  host.clock().advance(1s);
  host.store().tick();
  CHECK(host.published(".") == NameList{"copies", "done", "shards"});
}

TEST_CASE_FIXTURE(LargePlainFile,
                  "a large file that fails to be staged is reported, and holds up no commit") {
  const std::string object =
      file_of(must(other.find("copies/large"))->content->peek().spans.back().object->id());
  host.disk.set_hook(
      [&](const DiskCall& call) { return call.is(Op::sync, object) ? Fault::eio : Fault::none; });
  host.tick(1s);
  commit_beside_it();
  REQUIRE(host.problems().size() == 1);
  CHECK(host.problems().front().path == "copies/large");
  host.disk.set_hook(nullptr);
  host.settle();
  CHECK(host.problems().empty());
  CHECK((after_power_cut("copies/large") == whole));
}

}  // namespace
}  // namespace ixfs::test
