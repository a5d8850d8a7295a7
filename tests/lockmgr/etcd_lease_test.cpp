#include "lockmgr/lease/etcd_lease.h"

#include <atomic>

#include "etcd_servers.h"
#include "lockmgr/lease/etcd_client.h"

namespace ixfs::test {
namespace {

using namespace std::chrono_literals;
using doctest::Contains;

// Never runs out during a test.
constexpr auto kLong = 60s;

template <typename T>
T sure(Lease::Outcome<T> outcome, std::source_location caller = std::source_location::current()) {
  if (!outcome) ADD_FAIL_AT(caller.file_name(), static_cast<int>(caller.line()), outcome.error());
  if constexpr (!std::is_void_v<T>) return *std::move(outcome);
}

template <typename T>
doctest::String complaint(const Lease::Outcome<T>& outcome) {
  return outcome ? "" : outcome.error().c_str();
}

// Each test has a volume of its own in the one etcd.
struct Election {
  static const RealEtcd& etcd() {
    static const RealEtcd shared;
    return shared;
  }

  [[nodiscard]] std::unique_ptr<Lease> open(std::vector<std::string> urls = {etcd().url},
                                            std::chrono::nanoseconds length = kLong) const {
    return sure(open_etcd_lease({.urls = std::move(urls), .volume = volume, .lease = length}));
  }

  void put(const std::string& name, std::string_view value) const {
    std::ignore = etcd().post(
        "/v3/kv/put", fmt::format(R"({{"key": "{}", "value": "{}"}})",
                                  to_etcd_bytes("/ixfs/" + volume + "/" + name), to_etcd_bytes(value)));
  }

  static inline int volumes = 0;
  const std::string volume = fmt::format("volume{}", ++volumes);
  Candidate anna{NodeId{1}, "anna \"\xff\n", "[::1]:7400", UINT64_MAX, 1, UINT64_MAX};
  Candidate bert{NodeId{UINT64_MAX}, "bert", "bert:7400"};
  const Term first{1, anna.id, {{anna.id, anna.name}, {bert.id, bert.name}}, bert.id};
  const Term second{2, bert.id, {{bert.id, bert.name}}};
};

TEST_CASE_FIXTURE(Election, "etcd gives the primary's place to one node at a time") {
  const auto a = open();
  const auto b = open();
  CHECK_FALSE(sure(a->take(0, first)));
  CHECK(sure(a->renew(anna)) == kLong);
  CHECK(sure(b->renew(bert)) == kLong);
  CHECK_FALSE(sure(a->record(0, first)));
  CHECK_FALSE(sure(a->take(1, first)));
  CHECK_FALSE(sure(a->look()).term);
  REQUIRE(sure(a->take(0, first)));

  const Lease::View view = sure(b->look());
  CHECK((view.holder == anna));
  CHECK((view.term == first));
  CHECK((view.candidates == std::vector{anna, bert}));
  CHECK_FALSE(view.ours);
  CHECK(sure(a->look()).ours);
  CHECK_FALSE(sure(b->take(view.version, second)));
  CHECK_FALSE(sure(b->record(view.version, second)));
  CHECK(sure(a->record(view.version, first)));
  CHECK_FALSE(sure(a->record(view.version, first)));

  sure(a->release());
  const Lease::View after = sure(b->look());
  CHECK_FALSE(after.holder);
  CHECK((after.candidates == std::vector{bert}));
  CHECK_FALSE(sure(a->record(after.version, first)));
  CHECK_FALSE(sure(a->take(after.version, first)));
  CHECK_FALSE(sure(b->take(view.version, second)));
  CHECK(sure(b->take(after.version, second)));
}

TEST_CASE_FIXTURE(Election, "a renewal writes to etcd only when the node has changed") {
  std::atomic<int> writes = 0;
  const FakeMember relay([&](const std::string& path, const std::string& body) {
    writes += path == "/v3/kv/txn" ? 1 : 0;
    return etcd().post(path, body);
  });
  const auto a = open({relay.url()}, kLong - 500ms);
  sure(a->renew(anna));
  REQUIRE(sure(a->take(0, first)));
  CHECK(sure(a->renew(anna)) == kLong);
  CHECK(writes == 2);
  anna.id = NodeId{7};
  sure(a->renew(anna));
  CHECK((sure(a->look()).holder == anna));
  CHECK((sure(a->look()).candidates == std::vector{anna}));
}

TEST_CASE_FIXTURE(Election, "a lease that has run out gives no rights, and the next is another") {
  const auto a = open({etcd().url}, 2s);
  await([&] { return a->renew(anna) && a->take(0, first).value_or(true); });
  const auto watcher = open();
  await([&] { return sure(watcher->look()).candidates.empty(); });
  const std::int64_t version = sure(watcher->look()).version;
  CHECK_FALSE(a->record(version, first).value_or(false));
  CHECK_FALSE(a->take(version, first).value_or(false));
  CHECK(sure(a->renew(anna)) == 0s);
  await([&] { return a->renew(anna) == 2s; });
  CHECK_FALSE(sure(watcher->look()).holder);
}

TEST_CASE_FIXTURE(Election, "a change whose answer was lost is reported as neither made nor refused") {
  std::atomic<bool> losing = false;
  const FakeMember relay([&](const std::string& path, const std::string& body) {
    const std::string answer = etcd().post(path, body);
    return losing ? std::nullopt : std::optional(answer);
  });
  const auto a = open({relay.url(), etcd().url});
  sure(a->renew(anna));
  losing = true;
  CHECK(complaint(a->take(0, first)) == Contains("may have been made"));
  CHECK(sure(a->look()).ours);
}

TEST_CASE_FIXTURE(Election, "a lease that could not be released is never renewed") {
  std::atomic<bool> down = false;
  const FakeMember relay([&](const std::string& path, const std::string& body) {
    return down ? std::nullopt : std::optional(etcd().post(path, body));
  });
  const auto a = open({relay.url()});
  sure(a->renew(anna));
  REQUIRE(sure(a->take(0, first)));
  down = true;
  CHECK_FALSE(a->release());
  CHECK_FALSE(a->renew(anna));
  down = false;
  CHECK_FALSE(sure(a->look()).ours);
  CHECK(sure(a->renew(anna)) == kLong);
  CHECK_FALSE(sure(a->look()).holder);
}

TEST_CASE_FIXTURE(Election, "a renewal by a deposed leader of etcd does not count") {
  std::atomic<bool> cut_off = false;
  const FakeMember deposed([&](const std::string& path, const std::string& body) -> std::string {
    if (!cut_off) return etcd().post(path, body);
    if (path == "/v3/lease/keepalive") return R"({"result": {"header": {"raft_term": "1"}, "TTL": "60"}})";
    return R"({"error": "etcdserver: no leader", "message": "etcdserver: no leader", "code": 14})";
  });
  SUBCASE("with no quorum in reach") {
    const auto a = open({deposed.url()});
    sure(a->renew(anna));
    cut_off = true;
    CHECK(complaint(a->renew(anna)) == Contains("no leader"));
  }
  SUBCASE("and is made again at the others") {
    std::atomic<int> renewals = 0;
    const FakeMember healthy([&](const std::string& path, const std::string& body) {
      renewals += path == "/v3/lease/keepalive" ? 1 : 0;
      return etcd().post(path, body);
    });
    const auto a = open({deposed.url(), healthy.url()});
    sure(a->renew(anna));
    cut_off = true;
    CHECK(sure(a->renew(anna)) == kLong);
    CHECK(renewals == 1);
  }
}

TEST_CASE_FIXTURE(Election, "endpoints that fail are passed over, each named, and not asked again") {
  const Port silent;
  const std::string closed = Port().url;
  std::atomic<int> asked = 0;
  const FakeMember stranger([&](auto&, auto&) { return ++asked, "<html>\x1b"; });
  const FakeMember endless([](auto&, auto&) { return std::string(EtcdEndpoint::kMaxAnswerBytes + 1, ' '); });
  const doctest::String all = complaint(open({silent.url, closed, stranger.url(), endless.url()})->look());
  CHECK(all == Contains((silent.url + ": no answer in time").c_str()));
  CHECK(all == Contains((closed + ": Connection refused").c_str()));
  CHECK(all == Contains("but with \"<html>?\""));
  CHECK(all == Contains("its answer is over"));

  const auto a = open({closed, stranger.url(), etcd().url});
  sure(a->renew(anna));
  sure(a->look());
  CHECK(asked == 2);
}

TEST_CASE_FIXTURE(Election, "what ixfs did not write to etcd is an error that names the key") {
  const auto a = open();
  put("note", "other keys are ignored");
  sure(a->look());
  for (const char* value : {"", "[]", "{", R"({"format": 1})",
                            R"({"format": 1, "epoch": -1, "primary": "1", "in_sync": {}, "heir": "0"})",
                            R"({"format": 1, "epoch": 1, "primary": "x", "in_sync": {}, "heir": "0"})"}) {
    put("term", value);
    CHECK(complaint(a->look()) == Contains((volume + "/term holds something").c_str()));
  }
  put("term", R"({"format": 2})");
  CHECK(complaint(a->look()) == Contains("upgrade"));

  for (const char* answer : {R"({"header": {}, "kvs": 1})", R"({"header": {}, "kvs": [{"key": "*"}]})"}) {
    const FakeMember odd([&](auto&, auto&) { return answer; });
    CHECK(complaint(open({odd.url()})->look()) == Contains("cannot be read"));
    CHECK(complaint(open({odd.url()})->renew(anna)) == Contains("cannot be read"));
  }
}

TEST_CASE("etcd's options are checked before anything is contacted") {
  const auto refusal = [](const EtcdOptions& options) { return complaint(open_etcd_lease(options)); };
  for (const char* url : {"http://a", "https://a.b:1/", "http://[::1]", "http://[::1]:2379"})
    CHECK(refusal({{url}, "v"}) == "");
  for (const char* url :
       {"", "a:2379", "http://", "http://a:0", "http://a:65536", "http://a/v3", "http://::1"})
    CHECK(refusal({{url}, "v"}) == Contains("is not http://HOST:PORT"));
  for (const char* volume : {"", "a/b"}) CHECK(refusal({{"http://a"}, volume}) == Contains("--volume"));
  CHECK(refusal({{}, "v"}) == Contains("needs a URL"));
  CHECK(refusal({{"http://a"}, "v", 1s}) == Contains("--lease"));

  const ScratchFolder folder;
  const auto text = folder.file("text", "no certificate");
  CHECK(refusal({{"http://a"}, "v", 2s, text}) == Contains("write https://"));
  CHECK(refusal({{"https://a"}, "v", 2s, text}) == Contains("is not a PEM certificate"));
  CHECK(refusal({{"https://a"}, "v", 2s, folder / "missing"}) == Contains("No such file"));
  CHECK(refusal({{"https://a"}, "v", 2s, {}, text}) == Contains("give both"));
}

}  // namespace
}  // namespace ixfs::test
