#include "frame/histogram.h"

#include <cmath>

#include <gtest/gtest.h>

#include "frame/node.h"
#include "support/fixtures.h"
#include "whystall/histogram.h"

namespace whystall {
namespace {

TEST(Histogram, UpperEdgesAreInclusive) {
  for (int exponent = -9; exponent <= 7; ++exponent) {  // those that are whole nanoseconds
    const double edge = std::ldexp(1, exponent);
    const auto ns = static_cast<Nanos>(edge * kSecond);
    Histogram histogram;
    for (const Nanos value : {ns - 1, ns, ns + 1}) histogram.observe(value);
    EXPECT_EQ(histogram.count_up_to(edge), 2U) << edge;
    EXPECT_EQ(histogram.count(), 3U);
  }
}

TEST(Histogram, EveryValueLiesBetweenItsEdges) {
  RandomText random;
  for (int i = 0; i < 50000; ++i) {
    const std::uint64_t ns = random.below(std::uint64_t{1} << (1 + random.below(62)));
    const std::size_t bucket = ws_histogram_bucket(ns);
    const double seconds = static_cast<double>(ns) / kSecond;
    ASSERT_LT(bucket, std::size_t{WS_HISTOGRAM_BUCKETS});
    ASSERT_LE(seconds, Histogram::upper_edge(bucket)) << ns;
    ASSERT_TRUE(bucket == 0 || seconds > Histogram::upper_edge(bucket - 1)) << ns;
  }
}

TEST(Histogram, FindsARareTail) {
  Histogram histogram;
  histogram.observe(kMillisecond, 980);
  histogram.observe(400 * kMillisecond, 20);
  EXPECT_NEAR(histogram.quantile(0.5), 0.001, 0.000125);
  EXPECT_NEAR(histogram.quantile(0.99), 0.4, 0.05);
  EXPECT_DOUBLE_EQ(histogram.mean(), 0.00898);
}

TEST(Histogram, SubtractingUndoesAdding) {
  Histogram first;
  first.observe(5000, 3);
  Histogram second;
  second.observe(5000);
  second.observe(70);
  Histogram both = first;
  both += second;
  EXPECT_EQ(both.since(first), second);
}

TEST(NodeCounters, AResetMakesNoSpike) {
  NodeCounters earlier;
  NodeCounters later;
  earlier.disks[1].ops[kBlockRead].bytes = 1000;
  later.disks[1].ops[kBlockRead].bytes = 10;
  EXPECT_EQ(change_between(earlier, later).disks[1].ops[kBlockRead].bytes, 0U);
}

TEST(NodeCounters, ACgroupsPastIsNotCountedButOurOwnMapsStartAtZero) {
  NodeCounters later;
  later.cpu_quotas["/job"] = {.quota_us = 5, .throttled = 900};
  later.io_owners[{1, 2}].requests = 7;
  NodeCounters change = change_between({}, later);
  EXPECT_EQ(change.cpu_quotas["/job"].throttled, 0);
  EXPECT_EQ(change.cpu_quotas["/job"].quota_us, 5U);
  EXPECT_EQ((change.io_owners[{1, 2}].requests), 7U);
}

}  // namespace
}  // namespace whystall
