// fsync never lies: whatever it or a commit acknowledged outlasts a crash at any disk call.
#include "workload.h"

namespace ixfs::test {
namespace {

// Starts a second host on what each crash would leave, while the first is held inside its disk call.
class Crashes {
 public:
  explicit Crashes(bool passthrough = false) : host_({.passthrough = passthrough}) {}

  // Returns the number of moments that were tried.
  std::uint64_t during(void (Workload::*work)()) {
    host_.disk.set_hook([this](const DiskCall& call) {
      crash_before(call.path);
      return Fault::none;
    });
    (workload_.*work)();
    host_.disk.set_hook(nullptr);
    crash_before("the end");
    return moments_;
  }

 private:
  // No exception may leave here, since SQLite may be the caller.
  void crash_before(const std::string& path) {
    ++moments_;
    const auto check = [&](std::string_view crash, const Status& survived) {
      if (failed_) return;
      failed_ = !survived;
      CHECK_MESSAGE(survived, crash, " before call ", moments_, ", to ", path, ": ", survived.error().text());
    };
    check("a power cut", recover(host_.disk.after_power_cut()));
    check("a power cut that spared some writes", recover(host_.disk.after_power_cut(moments_)));
    check("a kill", recover(host_.disk.after_kill()));
    // A new daemon sees what the killed one never synced, and must not take it for durable.
    if (survivor_.running()) check("a kill, a start and a power cut", sync_all_and_cut_power());
  }

  Status recover(const MemoryDisk::Image& left) {
    survivor_.kill();
    survivor_.disk.restore(left);
    TRY(survivor_.start());
    survivor_.settle();
    if (const Problems problems = survivor_.problems(); !problems.empty())
      return fail(EIO, "{}", problems[0].cause);
    if (!survivor_.leaked_objects().empty()) return fail(EIO, "an object is leaked");
    return workload_.kept_by(reader_);
  }

  Status sync_all_and_cut_power() {
    const Client::Snapshot shown = TRY(reader_.snapshot());
    TRY(reader_.sync("."));
    for (const auto& [path, bytes] : shown) TRY(reader_.sync(path.substr(0, path.find_last_not_of('/') + 1)));
    TRY(recover(survivor_.disk.after_power_cut(moments_)));
    return TRY(reader_.snapshot()) == shown ? Status() : fail(EIO, "what was synced after the start is gone");
  }

  Host host_;
  Workload workload_{host_};
  Host survivor_{{.clock = std::make_shared<FakeClock>(2)}};
  Client reader_{survivor_};
  std::uint64_t moments_ = 0;
  bool failed_ = false;
};

// Runs `attempt` once for each disk call that it makes between `arm` and its end, failing that call alone.
template <typename Attempt>
void with_each_call_failing(const Attempt& attempt) {
  for (const Fault fault : {Fault::eio, Fault::enospc}) {
    for (int failing = 0, calls = 1; failing < calls; ++failing) {
      CAPTURE(fault);
      CAPTURE(failing);
      calls = 0;
      Host host;
      attempt(host, [&] {
        host.disk.set_hook([&](const DiskCall&) { return calls++ == failing ? fault : Fault::none; });
      });
    }
  }
}

TEST_CASE("synced plain files outlast a crash at every disk call") {
  const std::uint64_t moments = Crashes().during(&Workload::use_plain_files);
  CHECK(moments > 50);
}

TEST_CASE("synced overwrites outlast a crash at every disk call") {
  const std::uint64_t moments = Crashes().during(&Workload::overwrite_in_place);
  CHECK(moments > 50);
}

TEST_CASE("commits outlast a crash at every disk call") {
  for (const bool passthrough : {false, true}) {
    CAPTURE(passthrough);
    const std::uint64_t moments = Crashes(passthrough).during(&Workload::build_index);
    CHECK(moments > 50);
  }
}

TEST_CASE("a store opens after a crash at every disk call of its making") {
  Host host;
  host.kill();
  host.disk.restore({});
  std::vector<MemoryDisk::Image> crashes;
  host.disk.set_hook([&](const DiskCall&) {
    crashes.push_back(host.disk.after_kill());
    crashes.push_back(host.disk.after_power_cut());
    for (int torn = 0; torn < 3; ++torn) crashes.push_back(host.disk.after_power_cut(crashes.size()));
    return Fault::none;
  });
  must(host.start());
  for (std::size_t crash = 0; crash < crashes.size(); ++crash) {
    CAPTURE(crash);
    host.kill();
    host.disk.restore(crashes[crash]);
    const Status started = host.start();
    CHECK_MESSAGE(started, started.error().text());
  }
}

TEST_CASE("an fsync that succeeds after a failed one has saved the bytes") {
  for (const std::string path : {"index/plain", "index/_0.cfs"}) {
    CAPTURE(path);
    with_each_call_failing([&](Host& host, const auto& arm) {
      const Client client(host);
      LuceneWriter writer(client, "index");
      const std::string bytes = Dice(1).bytes(3000);
      must(writer.open());
      must(client.write(path, bytes));
      arm();
      if (!client.sync(path)) must(client.sync(path));
      host.cut_power();
      must(host.start());
      CHECK(must(client.read(path)) == bytes);
    });
  }
}

TEST_CASE("a commit that fails shows nothing, and can be tried again") {
  with_each_call_failing([](Host& host, const auto& arm) {
    const Client client(host);
    LuceneWriter writer(client, "index");
    must(writer.open());
    must(writer.add());
    must(writer.commit());
    must(writer.merge());
    must(writer.prepare());
    arm();
    if (!writer.finish()) {
      host.settle();
      CHECK(must(read_commit(client, "index")) == writer.committed());
      must(writer.finish());
    }
    host.cut_power();
    must(host.start());
    CHECK(must(read_commit(client, "index")) == writer.committed());
  });
}

TEST_CASE("a write-once file that was never synced or committed does not outlast a crash") {
  Host host;
  const Client client(host);
  LuceneWriter writer(client, "index");
  must(writer.open());
  const std::string unsynced = writer.path(must(writer.add()));
  must(client.sync("index"));
  host.settle();

  SUBCASE("a crash loses it") {
    host.kill();
    must(host.start());
    CHECK(code_of(client.find(unsynced)) == ENOENT);
    host.tick();
    CHECK(host.disk.files_in(ObjectStore::kFolder).empty());
  }
  SUBCASE("a clean stop keeps it") {
    must(host.restart());
    CHECK(must(client.read(unsynced)) == writer.next().files.begin()->second);
  }
}

TEST_CASE("an fsync of what is durable already makes no disk call") {
  Host host;
  const Client client(host);
  LuceneWriter writer(client, "index");
  must(writer.open());
  const std::string segment = writer.path(must(writer.add()));
  must(client.write("plain", "bytes"));
  must(writer.commit());

  const std::uint64_t calls = host.disk.calls();
  for (const std::string path : {"plain", "index", ".", segment.c_str()}) must(client.sync(path));
  CHECK(host.disk.calls() == calls);
}

}  // namespace
}  // namespace ixfs::test
