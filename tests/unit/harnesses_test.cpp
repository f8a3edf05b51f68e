// Keeps the harnesses of scripts/fuzz working, and what they have found mended.
#include <gtest/gtest.h>

#include "base/files.h"
#include "fuzz/harness.h"

namespace whystall {
namespace {

TEST(Harnesses, ReachTheirParsersWithTheirSeeds) {
  constexpr std::size_t kTried = 8;
  for (const fuzz::Harness* harness : fuzz::kHarnesses) {
    const std::vector<std::string> seeds = harness->seeds();
    std::size_t taken = 0;
    for (std::size_t i = 0; i < kTried; ++i)
      taken += harness->run(seeds.at(i * seeds.size() / kTried)) ? 1U : 0U;
    EXPECT_GT(taken, kTried / 2) << harness->name;
    EXPECT_FALSE(harness->run("nonsense")) << harness->name;
  }
}

// A harness aborts if its property does not hold.
TEST(Harnesses, FindNothingInWhatTheyOnceFound) {
  int inputs = 0;
  for (const fuzz::Harness* harness : fuzz::kHarnesses) {
    const std::string folder = SOURCE_DIR "/tests/data/fuzz/" + std::string(harness->name) + "/";
    for (const DirectoryEntry& entry : list_directory(folder)) {
      harness->run(read_file(folder + entry.name).value());
      ++inputs;
    }
  }
  EXPECT_GT(inputs, 0);
}

}  // namespace
}  // namespace whystall
