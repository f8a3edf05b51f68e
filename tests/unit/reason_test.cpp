// What holds for every row of the table of reasons.
#include <gmock/gmock.h>

#include "stall/verdict/explain.h"

namespace whystall {
namespace {

TEST(Reasons, KeepTheNumbersThatAreStored) {
  constexpr std::array<std::string_view, 20> kStored{"slow_device",     "noisy_neighbour",
                                                     "slow_filesystem", "unresponsive",
                                                     "slow_metadata",   "cpu_quota",
                                                     "cpu_contention",  "cpu_bound",
                                                     "io_limit",        "memory_pressure",
                                                     "worker_startup",  "slow_write",
                                                     "slow_server",     "loss",
                                                     "queueing",        "distance",
                                                     "host_network",    "rdma",
                                                     "slow_copy",       "unknown"};
  ASSERT_GE(kReasons.size(), kStored.size());
  for (std::size_t number = 0; number < kStored.size(); ++number)
    EXPECT_EQ(info(static_cast<Reason>(number)).name, kStored[number]);
}

TEST(Reasons, ANumberOrANamePastTheTableIsNotKnown) {
  EXPECT_TRUE(is_known(kReasons.back().reason));
  EXPECT_FALSE(is_known(static_cast<Reason>(kReasons.size())));
  EXPECT_EQ(reason_named("loss"), &info(Reason::loss));
  EXPECT_EQ(reason_named("gremlins"), nullptr);
}

TEST(Hops, KeepTheNumbersThatAreStored) {
  std::vector<std::string_view> names;
  for (std::uint8_t number = 0; is_known(static_cast<Hop>(number)); ++number)
    names.push_back(name_of(static_cast<Hop>(number)));
  EXPECT_THAT(
      names, testing::ElementsAre("endpoint", "network", "ingest", "gpu_transfer", "unattributed"));
}

// A spell quotes the first line of evidence, and the counters behind a charge may be gone by then.
TEST(Reasons, EachHasEvidenceAndAdviceEvenWithNoCounters) {
  const Period period;
  const JobPeriod job;
  const RankPeriod rank{.last_hang = std::make_shared<Hang>()};
  for (const ReasonInfo& row : kReasons) {
    for (const PeerId peer : {PeerId{0}, PeerId{7}}) {
      Cause cause{.reason = row.reason};
      explain_cause({period, job, rank, period.node},
                    {.reason = row.reason, .hop = row.hop, .peer = peer}, cause);
      EXPECT_FALSE(cause.evidence.empty()) << row.name;
      EXPECT_FALSE(cause.advice.empty()) << row.name;
    }
  }
}

}  // namespace
}  // namespace whystall
