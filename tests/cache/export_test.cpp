// Exporting from a disk that is failing.
#include "cache/repair/export.h"

#include "support/checks.h"
#include "support/client.h"
#include "support/scratch_folder.h"

namespace ixfs::test {
namespace {

TEST_CASE(
    "a file that passes its check and then cannot be read is left out of an export, and the rest is saved") {
  Host host;
  const Client user(host);
  for (const char* name : {"a", "b"}) must(user.write(name, "content"));
  const std::string file = file_of(must(user.find("a"))->content->peek().spans.front().object->id());
  must(host.stop());

  int reads = 0;
  host.disk.set_hook([&](const DiskCall& call) {
    return call.is(Op::read, file) && ++reads > 1 ? Fault::eio : Fault::none;
  });
  const ScratchFolder scratch;
  const Exported exported = must(export_store(host.disk, host.clock(), scratch / "out", {}));
  REQUIRE(exported.left_out.size() == 1);
  CHECK(exported.left_out.front().path == "a");
  CHECK_FALSE(std::filesystem::exists(scratch / "out/a"));
  CHECK(std::filesystem::file_size(scratch / "out/b") == 7);
}

}  // namespace
}  // namespace ixfs::test
