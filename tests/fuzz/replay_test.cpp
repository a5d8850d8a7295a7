// Replays the seeds, and corpus/TARGET-*: inputs that once broke a promise, or that reach what seeds do not.
#include <doctest/doctest.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "fuzz/targets.h"

namespace ixfs::test {
namespace {

TEST_CASE("the fuzzers' seeds break no promise") {
  for (const FuzzTarget& target : kFuzzTargets) {
    for (const std::string& seed : target.seeds()) CHECK_NOTHROW(target.run(seed));
  }
}

TEST_CASE("nor does anything that the fuzzers have found") {
  for (const auto& entry : std::filesystem::directory_iterator(IXFS_FUZZ_CORPUS)) {
    const std::string name = entry.path().filename();
    CAPTURE(name);
    const auto* target = std::ranges::find(kFuzzTargets, name.substr(0, name.find('-')), &FuzzTarget::name);
    REQUIRE(target != kFuzzTargets.end());
    std::string input(entry.file_size(), '\0');
    REQUIRE(std::ifstream(entry.path()).read(input.data(), std::ssize(input)).good());
    CHECK_NOTHROW(target->run(input));
  }
}

}  // namespace
}  // namespace ixfs::test
