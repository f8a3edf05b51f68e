#include "frame/bursts.h"

#include <functional>
#include <random>

#include <gtest/gtest.h>

namespace whystall {
namespace {

constexpr RateWatch::Rules kTestRules{
    .floor = 1e7, .shortest = 5 * kMillisecond / 2, .enough = 1 << 20, .dip_floor = 1e8};
const BurstKey kBurst{"eth0", kHostNetns, "transmit_bytes", false};
const BurstKey kDip{"eth0", kHostNetns, "transmit_bytes", true};

// Four seconds of a series that was 0 before.
BurstTable watch(const std::function<double(int ms)>& bytes_in) {
  RateWatch rates(kBurst, kTestRules, kSecond);
  BurstTable found;
  for (int ms = 0; ms < 4000; ++ms) rates.add(bytes_in(ms), kMillisecond, found);
  return found;
}

double overlap(int ms, double from, double to) {
  return std::max(std::min(ms + 1.0, to) - std::max<double>(ms, from), 0.0);
}

TEST(Bursts, HaveTheirLengthAndPeakWhereverTheyFall) {
  std::mt19937 random(1);
  std::uniform_real_distribution<double> between(0, 1);
  for (int round = 0; round < 200; ++round) {
    const double start = 1000 + 1000 * between(random);
    const double length = 3 + 100 * between(random);
    const double background = round % 2 == 0 ? 0 : 5000;
    const BurstTable found =
        watch([&](int ms) { return background + 1e6 * overlap(ms, start, start + length); });
    ASSERT_EQ(found.size(), 1U);
    EXPECT_EQ(found.at(kBurst).count, 1U);
    EXPECT_NEAR(to_seconds(found.at(kBurst).longest), length / 1000, 0.0002);
    EXPECT_NEAR(found.at(kBurst).peak, 1e9, 1e7);
  }
}

TEST(Bursts, AreCountedEachTimeAndBridgeAShortPause) {
  const BurstTable found =
      watch([](int ms) { return ms % 500 < 8 && ms % 500 != 3 && ms >= 500 ? 1e6 : 0; });
  EXPECT_EQ(found.at(kBurst).count, 7U);
  EXPECT_NEAR(to_seconds(found.at(kBurst).longest), 0.008, 0.0005);
}

TEST(Bursts, SteadyTrafficHasNoneHoweverItIsPacedOrBegins) {
  std::mt19937 random(2);
  std::poisson_distribution<int> packets(30);
  EXPECT_TRUE(watch([&](int) { return 9000.0 * packets(random); }).empty());
  EXPECT_TRUE(watch([](int ms) { return ms % 10 == 0 ? 131072 : 0; }).empty());
  EXPECT_TRUE(watch([](int ms) { return ms % 100 < 2 ? 65536 : 0; }).empty());
  EXPECT_TRUE(
      watch([](int ms) { return ms > 700 && ms / 10 != 73 && ms < 3000 ? 1e6 : 0; }).empty());
}

TEST(Bursts, ADipIsOneThatEnds) {
  const BurstTable found = watch([](int ms) { return ms >= 2000 && ms < 2005 ? 1e5 : 1e6; });
  ASSERT_EQ(found.size(), 1U);
  EXPECT_EQ(found.at(kDip).longest, 5 * kMillisecond);
  EXPECT_NEAR(found.at(kDip).peak, 1e8, 1);
  EXPECT_NEAR(found.at(kDip).usual, 1e9, 1e7);
  EXPECT_TRUE(watch([](int ms) { return ms < 2000 ? 1e6 : 1e5; }).empty());
}

BurstTable watch_latency(const std::function<Nanos(int ms)>& latency_at) {
  LatencyWatch latencies({"sda", kHostNetns, "read_latency"});
  BurstTable found;
  for (int ms = 0; ms < 5000; ++ms) {
    if (latency_at(ms) > 0) latencies.add(ms * kMillisecond, latency_at(ms), found);
  }
  return found;
}

TEST(Bursts, ADiskThatFreezesHasOneSpikeOfThatLength) {
  const BurstTable found = watch_latency([](int ms) -> Nanos {
    return ms > 1000 && ms < 1040 ? 0 : ms == 1040 ? 40 * kMillisecond : 200'000;
  });
  ASSERT_EQ(found.size(), 1U);
  EXPECT_EQ(found.begin()->second.count, 1U);
  EXPECT_EQ(found.begin()->second.longest, 40 * kMillisecond);
}

TEST(Bursts, ADiskThatIsOrStaysSlowHasNone) {
  EXPECT_TRUE(watch_latency([](int ms) { return (5 + ms % 7) * kMillisecond; }).empty());
  EXPECT_TRUE(watch_latency([](int ms) { return ms < 1000 ? 200'000 : 9 * kMillisecond; }).empty());
}

}  // namespace
}  // namespace whystall
