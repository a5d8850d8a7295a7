#include "lockmgr/lease/etcd_values.h"

#include <fmt/core.h>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <charconv>

namespace ixfs {
namespace {

namespace json = boost::json;

constexpr std::uint64_t kFormat = 1;

// Ids are strings, since many readers of JSON round a number of 64 bits.
std::string hex(std::uint64_t id) { return fmt::format("{:016x}", id); }

std::uint64_t from_hex(std::string_view text) {
  std::uint64_t id = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), id, 16);
  if (error != std::errc() || end != text.end()) throw std::invalid_argument("not an id");
  return id;
}

template <typename Read>
auto read_value(std::string_view key, std::string_view text, Read read) {
  std::uint64_t format = 0;
  try {
    json::parse_options options;
    options.allow_invalid_utf8 = true;  // A node's name is any bytes.
    const json::value value = json::parse(text, {}, options);
    format = value.at("format").to_number<std::uint64_t>();
    if (format == kFormat) return read(value);
  } catch (const std::exception&) {
    throw std::runtime_error(fmt::format(
        "etcd's key {} holds something that ixfs did not write: restore it, or choose another --volume",
        key));
  }
  throw std::runtime_error(fmt::format(
      "etcd's key {} is in format {}, and this ixfs knows only {}: upgrade it", key, format, kFormat));
}

}  // namespace

std::string node_id_text(NodeId id) { return hex(static_cast<std::uint64_t>(id)); }

std::string to_etcd_value(const Candidate& candidate) {
  return json::serialize(json::object{{"format", kFormat},
                                      {"id", node_id_text(candidate.id)},
                                      {"name", candidate.name},
                                      {"address", candidate.address},
                                      {"volume", hex(candidate.volume)},
                                      {"epoch", candidate.epoch},
                                      {"sequence", candidate.sequence}});
}

std::string to_etcd_value(const Term& term) {
  json::object in_sync;
  for (const auto& [id, name] : term.in_sync) in_sync[node_id_text(id)] = name;
  return json::serialize(json::object{{"format", kFormat},
                                      {"epoch", term.epoch},
                                      {"primary", node_id_text(term.primary)},
                                      {"in_sync", in_sync},
                                      {"heir", node_id_text(term.heir)},
                                      {"floor", json::array{term.floor.first, term.floor.second}}});
}

Candidate read_candidate(std::string_view key, std::string_view value) {
  return read_value(key, value, [](const json::value& from) {
    Candidate candidate;
    candidate.id = NodeId{from_hex(from.at("id").as_string())};
    candidate.name = std::string_view(from.at("name").as_string());
    candidate.address = std::string_view(from.at("address").as_string());
    candidate.volume = from_hex(from.at("volume").as_string());
    candidate.epoch = from.at("epoch").to_number<std::uint64_t>();
    candidate.sequence = from.at("sequence").to_number<std::uint64_t>();
    return candidate;
  });
}

Term read_term(std::string_view key, std::string_view value) {
  return read_value(key, value, [](const json::value& from) {
    Term term;
    term.epoch = from.at("epoch").to_number<std::uint64_t>();
    term.primary = NodeId{from_hex(from.at("primary").as_string())};
    for (const auto& member : from.at("in_sync").as_object())
      term.in_sync[NodeId{from_hex(member.key())}] = std::string_view(member.value().as_string());
    term.heir = NodeId{from_hex(from.at("heir").as_string())};
    if (const json::value* floor = from.as_object().if_contains("floor"))
      term.floor = {floor->at(0).to_number<std::uint64_t>(), floor->at(1).to_number<std::uint64_t>()};
    return term;
  });
}

}  // namespace ixfs
