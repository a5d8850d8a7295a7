#include "fusefs/cli/tables.h"

#include <fmt/format.h>

#include <boost/json.hpp>
#include <functional>
#include <vector>

namespace ixfs {
namespace {

namespace json = boost::json;

using Row = std::vector<std::string>;

std::string text(const json::value& object, std::string_view key) {
  const json::value& value = object.at(key);
  return value.is_string() ? std::string(value.get_string()) : json::serialize(value);
}

std::string size(const json::value& object, std::string_view key) {
  return size_text(object.at(key).to_number<std::uint64_t>());
}

std::string time(const json::value& object, std::string_view key) {
  const auto milliseconds = object.at(key).to_number<std::int64_t>();
  return milliseconds < 10'000 ? fmt::format("{} ms", milliseconds)
                               : fmt::format("{} s", milliseconds / 1000);
}

std::string process(const json::value& who) {
  return who.is_null() ? "-" : fmt::format("{} ({})", text(who, "pid"), text(who, "command"));
}

// Empty if there are no items.
std::string table(const Row& heading, const json::value& items,
                  const std::function<Row(const json::value&)>& row_of) {
  if (items.as_array().empty()) return {};
  std::vector<Row> rows{heading};
  for (const json::value& item : items.as_array()) rows.push_back(row_of(item));
  std::vector<std::size_t> widths(heading.size());
  for (const Row& row : rows) {
    for (std::size_t i = 0; i + 1 < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size() + 2);
  }
  std::string out;
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) out += fmt::format("{:<{}}", row[i], widths[i]);
    out += '\n';
  }
  return out;
}

std::string paragraphs(std::initializer_list<std::string> parts) {
  std::string out;
  for (const std::string& part : parts) out += out.empty() || part.empty() ? part : '\n' + part;
  return out;
}

}  // namespace

std::string size_text(std::uint64_t bytes) {
  auto amount = static_cast<double>(bytes);
  if (bytes < 1024) return fmt::format("{} B", bytes);
  for (const char* unit : {"KiB", "MiB", "GiB"}) {
    amount /= 1024;
    if (amount < 1024) return fmt::format("{:.1f} {}", amount, unit);
  }
  return fmt::format("{:.1f} TiB", amount / 1024);
}

std::string problems_table(const std::string& status) {
  return table(
      {"PROBLEM AT", "SINCE", "CAUSE"}, json::parse(status).at("problems"), [](const json::value& problem) {
        const std::string path = text(problem, "path");
        return Row{path.empty() ? "this node" : path, text(problem, "since"), text(problem, "cause")};
      });
}

std::string status_table(const std::string& status) {
  const json::value node = json::parse(status);
  std::string summary;
  for (const char* key : {"node", "role", "health", "position", "volume"}) {
    summary += fmt::format("{:<13}{}\n", key, text(node, key));
  }
  summary += fmt::format("{:<13}{}\n", "passthrough", node.at("passthrough").as_bool() ? "on" : "off");
  if (const json::value& source = node.at("source"); !source.is_null()) {
    summary += fmt::format("{:<13}{}, at {}\n", "follows", text(source, "address"), text(source, "position"));
  }
  const auto replica_row = [](const json::value& replica) {
    return Row{text(replica, "node"), text(replica, "health"), text(replica, "position"),
               size(replica, "bytes_behind"), time(replica, "lag_ms")};
  };
  const auto index_row = [](const json::value& index) {
    return Row{text(index, "path"),  text(index, "profile"), text(index, "position"),
               text(index, "files"), size(index, "bytes"),   process(index.at("writer"))};
  };
  return paragraphs(
      {summary, table({"REPLICA", "HEALTH", "POSITION", "BEHIND", "LAG"}, node.at("replicas"), replica_row),
       table({"INDEX", "PROFILE", "COMMIT", "FILES", "SIZE", "WRITER"}, node.at("indexes"), index_row),
       problems_table(status)});
}

std::string trouble_in(const std::string& status) {
  const json::value node = json::parse(status);
  if (text(node, "health") == "ok") return {};
  const json::array& problems = node.at("problems").as_array();
  return "health is " + text(node, "health") +
         (problems.empty() ? "" : ": " + text(problems.front(), "cause"));
}

std::string locks_table(const std::string& locks) {
  const json::value report = json::parse(locks);
  const auto row = [](const json::value& lock) {
    const std::string range =
        fmt::format("{}-{}", text(lock, "first"), lock.at("last").is_null() ? "" : text(lock, "last"));
    std::string role = lock.at("writer").as_bool() ? "writer" : "-";
    if (lock.as_object().contains("fenced")) role = "writer, fenced since " + text(lock, "fenced");
    return Row{process(lock), text(lock, "path"),   text(lock, "mode") + " " + text(lock, "type"),
               range,         time(lock, "age_ms"), role};
  };
  const std::string out =
      paragraphs({table({"HOLDER", "FILE", "LOCK", "BYTES", "AGE", "ROLE"}, report.at("holders"), row),
                  table({"WAITER", "FILE", "LOCK", "BYTES", "AGE", "ROLE"}, report.at("waiters"), row)});
  return out.empty() ? "no locks\n" : out;
}

}  // namespace ixfs
