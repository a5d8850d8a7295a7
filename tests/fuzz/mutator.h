// Changes one field of a protobuf message, however deeply nested, and keeps the lengths around it right. It
// needs no schema: whatever parses as a message is taken for one.
#pragma once

#include <google/protobuf/unknown_field_set.h>

#include <functional>

#include "support/dice.h"

namespace ixfs::test {

inline std::string mutate_fields(const std::string& message, unsigned seed,
                                 const std::function<void(std::string&)>& mutate_bytes) {
  using google::protobuf::UnknownField;
  using google::protobuf::UnknownFieldSet;
  Dice dice(seed);
  const auto below = [&](std::uint64_t limit) { return static_cast<int>(dice.next() % limit); };
  const auto number_near = [&](std::uint64_t old) -> std::uint64_t {
    switch (below(6)) {
      case 0: return old + 1;
      case 1: return old - 1;
      case 2: return old ^ (1ULL << below(below(2) == 0 ? 16 : 64));
      case 3: return (2ULL << below(64)) - below(3);
      default: return below(16);
    }
  };

  // The messages from the outermost inwards, each with the field that holds the next.
  std::vector<std::pair<std::unique_ptr<UnknownFieldSet>, int>> path;
  std::string bytes = message;
  for (;;) {
    auto fields = std::make_unique<UnknownFieldSet>();
    if (!fields->ParseFromString(bytes) || fields->empty() || below(50) == 0) {
      mutate_bytes(bytes);
      break;
    }
    const int chosen = below(fields->field_count());
    UnknownField& field = *fields->mutable_field(chosen);
    const UnknownField& other = fields->field(below(fields->field_count()));
    const bool nested = field.type() == UnknownField::TYPE_LENGTH_DELIMITED;
    const int choice = below(30);
    if (choice == 0) {
      fields->DeleteSubrange(chosen, 1);
    } else if (choice == 1) {
      fields->AddField(UnknownField(field));
    } else if (choice == 2) {
      fields->AddVarint(1 + below(20), number_near(0));
    } else if (choice == 3) {
      fields->AddFixed64(1 + below(8), number_near(0));
    } else if (choice == 4 && nested && other.type() == field.type()) {
      field.set_length_delimited(std::string(other.length_delimited()));
    } else if (nested) {
      bytes = field.length_delimited();
      path.emplace_back(std::move(fields), chosen);
      continue;
    } else if (field.type() == UnknownField::TYPE_VARINT) {
      field.set_varint(number_near(field.varint()));
    } else if (field.type() == UnknownField::TYPE_FIXED64) {
      field.set_fixed64(number_near(field.fixed64()));
    }
    fields->SerializeToString(&bytes);
    break;
  }
  for (; !path.empty(); path.pop_back()) {
    const auto& [fields, chosen] = path.back();
    fields->mutable_field(chosen)->set_length_delimited(bytes);
    fields->SerializeToString(&bytes);
  }
  return bytes;
}

}  // namespace ixfs::test
