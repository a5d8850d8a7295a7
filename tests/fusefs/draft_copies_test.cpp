// A draft that is published as a copy, while its creator goes on writing it.
#include "committed_index.h"

namespace ixfs::test {
namespace {

// Calls `act` once, when the daemon has read a draft and begins to write its copy.
void during_next_copy(MemoryDisk& disk, std::function<void()> act) {
  disk.set_hook([act = std::make_shared<std::function<void()>>(std::move(act))](const DiskCall& call) {
    if (call.is(Op::write, ObjectStore::kFolder) && *act) std::exchange(*act, nullptr)();
    return Fault::none;
  });
}

TEST_CASE("what the kernel writes to a draft while it is copied is not lost") {
  // A large one is copied before the checkpoint, and a small one by it.
  for (const std::size_t size : {std::size_t{100}, std::size_t{kLargeChangeBytes}}) {
    for (const std::size_t offset : {std::size_t{0}, size}) {
      CAPTURE(size);
      CAPTURE(offset);
      CommittedIndex index(true);
      const std::string path = index.path("_open.cfs");
      std::string bytes = Dice(1).bytes(size);
      const OpenFile creator = must(index.indexer.open(path, O_WRONLY | O_CREAT));
      must(creator.write(0, bytes));
      must(creator.sync());
      must(index.writer.prepare());
      during_next_copy(index.host.disk, [&] {
        must(creator.write(offset, "late"));
        if (offset == 0) index.host.disk.move_times();
      });
      must(index.writer.finish());
      must(creator.sync());
      const bool kept = index.after_power_cut(path) == bytes.replace(offset, 4, "late");
      CHECK(kept);
    }
  }
}

TEST_CASE_FIXTURE(CommittedIndex, "an fsync saves what was written to a sparse draft while it was copied") {
  const OpenFile creator = must(indexer.open(path("_sparse.cfs"), O_RDWR | O_CREAT));
  must(creator.write(0, "first"));
  must(creator.truncate(65 << 20));
  // An engine that syncs nothing commits the files that are still open too.
  must(indexer.write(path("pending_segments_2"), "commit"));
  must(indexer.rename(path("pending_segments_2"), path("segments_2")));
  must(creator.write(0, "other"));
  must(indexer.write(path("pending_segments_3"), "commit"));
  during_next_copy(host.disk, [&] { must(creator.write(0, "third")); });
  must(indexer.rename(path("pending_segments_3"), path("segments_3")));

  must(creator.sync());
  CHECK(after_power_cut(path("_sparse.cfs")).substr(0, 5) == "third");
}

}  // namespace
}  // namespace ixfs::test
