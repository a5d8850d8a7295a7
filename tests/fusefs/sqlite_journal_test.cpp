// A transaction with a rollback journal takes one checkpoint, and a crash leaves all of it or none.
#include "support/checks.h"
#include "support/client.h"

namespace ixfs::test {
namespace {

constexpr std::string_view kSuperJournalTrailer = "db-mj\xd9\xd5\x05\xf9\x20\xa1\x63\xd7";
constexpr std::size_t kRowBytes = 4;

// Makes SQLite's calls, on a database of two equal rows. A journal has a mark, and then the old rows.
struct Connection {
  enum class Mode : std::uint8_t { unlink, truncate, persist };

  Connection() {
    must(database.write(0, "old!old!"));
    must(database.sync());
  }

  void reserve() const {
    must(
        database.lock({.owner = {}, .mode = Lock::Mode::exclusive, .first = 0x40000000, .last = 0x400001ff}));
  }

  // Up to the call that commits.
  void prepare(const std::string& row, std::string_view trailer = {}) {
    reserve();
    journal = must(client.open("db-journal", O_RDWR | O_CREAT));
    must(journal.write(0, '\0' + must(database.read()) + std::string(trailer)));
    must(journal.sync());
    must(client.sync("."));
    between_calls();
    must(journal.write(0, "J"));
    must(journal.sync());
    for (const std::size_t offset : {std::size_t{0}, kRowBytes}) {
      must(database.write(offset, row));
      between_calls();
    }
    must(database.sync());
    between_calls();
  }

  void commit(Mode mode = Mode::unlink) {
    if (mode != Mode::unlink) {
      must(mode == Mode::truncate ? journal.truncate(0) : journal.write(0, std::string(1, '\0')));
      must(journal.sync());
    }
    journal.close();
    if (mode == Mode::unlink) must(client.unlink("db-journal"));
    must(database.lock(Lock::Mode::unlock));
  }

  // The rows that the next connection would find. No exception may leave here, since SQLite may be the
  // caller.
  std::string after(const MemoryDisk::Image& crash, const std::string& name = "db") {
    survivor.kill();
    survivor.disk.restore(crash);
    if (!survivor.start()) return "no store";
    const std::string left = reader.read("db-journal").value_or("");
    return left.starts_with('J') ? left.substr(1, 2 * kRowBytes) : reader.read(name).value_or("no database");
  }

  Host host;
  Client client{host, "sqlite"};
  OpenFile database = must(client.open("db", O_RDWR | O_CREAT));
  OpenFile journal;
  std::function<void()> between_calls = [] {};
  Host survivor{{.clock = std::make_shared<FakeClock>(2)}};
  Client reader{survivor};
};

constexpr std::array kModes{Connection::Mode::unlink, Connection::Mode::truncate, Connection::Mode::persist};

TEST_CASE_FIXTURE(Connection, "a transaction with a journal takes one transaction of the catalog") {
  for (const std::string row : {"1st!", "2nd!", "3rd!"}) {
    const std::uint64_t before = host.store().catalog().transactions();
    prepare(row);
    commit();
    // The first also records that the file is a database.
    CHECK(host.store().catalog().transactions() - before == (row == "1st!" ? 2 : 1));
    CHECK(after(host.disk.after_power_cut()) == row + row);
  }
}

TEST_CASE_FIXTURE(Connection, "a journal that outlives its transaction outlives a crash") {
  prepare("new!");
  commit(Mode::persist);
  CHECK(after(host.disk.after_power_cut()) == "new!new!");
  CHECK(reader.find("db-journal"));
}

TEST_CASE_FIXTURE(Connection, "a large journal that stays is not left for a checkpoint to sync") {
  prepare("new!", std::string(kLargeChangeBytes, 'x'));
  CHECK(after(host.disk.after_power_cut()) == "old!old!");
  const std::string object = file_of(journal.handle().inode->content->peek().spans.front().object->id());
  host.disk.set_hook([object](const DiskCall& call) {
    CHECK_FALSE(call.is(Op::sync, object));
    return Fault::none;
  });
  commit(Mode::persist);
  CHECK(after(host.disk.after_power_cut()) == "new!new!");
}

TEST_CASE_FIXTURE(Connection, "an open transaction is not saved if its journal cannot be") {
  prepare("new!");
  const std::string object = file_of(journal.handle().inode->content->peek().spans.front().object->id());
  journal.close();
  database.close();
  host.disk.set_hook(
      [object](const DiskCall& call) { return call.is(Op::sync, object) ? Fault::eio : Fault::none; });
  CHECK_FALSE(client.sync("db"));
  must(client.write("unrelated", "bytes"));
  must(client.sync("unrelated"));
  CHECK(after(host.disk.after_power_cut()) == "old!old!");
}

TEST_CASE_FIXTURE(Connection, "what was written with no journal is saved before a transaction that has one") {
  reserve();
  must(database.write(0, "loadload"));
  prepare("new!");
  CHECK(after(host.disk.after_power_cut()) == "loadload");
}

TEST_CASE("a crash at every disk call leaves a transaction whole or undone, whatever is saved beside it") {
  for (const Connection::Mode mode : kModes) {
    // At that moment another program links the journal, which has it recorded.
    for (int meddled_at = 0; meddled_at <= 8; ++meddled_at) {
      CAPTURE(meddled_at);
      Connection sqlite;
      int moment = 0;
      sqlite.between_calls = [&] {
        if (++moment == meddled_at) must(sqlite.client.link("db-journal", "kept"));
        must(sqlite.host.filesystem().metadata.set(sqlite.client.caller(), sqlite.database.handle().inode,
                                                   {.mode = moment % 2 == 0 ? 0600 : 0644}));
        sqlite.host.tick(Committer::kCheckpointDelay);
      };
      std::string before = "old!";
      for (const std::string row : {"1st!", "2nd!"}) {
        sqlite.host.disk.set_hook([&](const DiskCall&) {
          const std::string found = sqlite.after(sqlite.host.disk.after_power_cut(moment));
          CHECK_MESSAGE((found == before + before || found == row + row), found);
          return Fault::none;
        });
        sqlite.prepare(row);
        sqlite.commit(mode);
        sqlite.host.disk.set_hook(nullptr);
        CHECK(sqlite.after(sqlite.host.disk.after_power_cut()) == row + row);
        before = row;
      }
    }
  }
}

TEST_CASE_FIXTURE(Connection, "a transaction that commits on another filesystem is durable before that") {
  prepare("new!", kSuperJournalTrailer);
  CHECK(after(host.disk.after_power_cut()) == "old!old!");
  CHECK(must(reader.read("db")) == "new!new!");
}

TEST_CASE_FIXTURE(Connection, "the journal of a writer that has died is saved once it is needed") {
  prepare("new!");
  journal.close();
  database.close();
  std::string name = "db";
  SUBCASE("by an fsync of the database") { must(client.sync("db")); }
  SUBCASE("by an fsync of its own") { must(client.sync("db-journal")); }
  SUBCASE("by a clean stop") { must(host.restart()); }
  SUBCASE("when the database is moved") {
    must(client.rename("db", name = "moved"));
    must(client.sync("."));
  }
  CHECK(after(host.disk.after_power_cut(), name) == "old!old!");
  CHECK(must(reader.read("db-journal")) == "Jold!old!");
}

TEST_CASE_FIXTURE(Connection, "a program that is not SQLite has its journal synced") {
  must(database.lock());
  must(client.write("db-journal", "to be replayed"));
  must(client.sync("db-journal"));
  after(host.disk.after_power_cut());
  CHECK(must(reader.read("db-journal")) == "to be replayed");
}

}  // namespace
}  // namespace ixfs::test
