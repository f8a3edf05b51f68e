// Keeps the harnesses of scripts/fuzz working.
#include <gtest/gtest.h>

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

}  // namespace
}  // namespace whystall
