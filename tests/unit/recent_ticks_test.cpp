#include "stall/recent_ticks.h"

#include <gmock/gmock.h>

#include "support/play.h"

namespace whystall {
namespace {

constexpr int kPlaySeconds = 24;

// The trainer waits 25 ms of each 100 in that stretch, and never outside it.
Play stalled_between(int from_ms, int to_ms) {
  Play play;
  play.process(kTrainer, 1, "python");
  play.process(kWorker, kTrainer, "pt_data_worker", true);
  Play::each_step(kPlaySeconds, [&](int t) {
    const bool stalls = t >= from_ms && t < to_ms;
    play.run(kTrainer, t, t + (stalls ? 75 : 100));
    if (stalls) play.wait(kTrainer, t + 75, t + 100, ended_by(kWorker));
    play.wait(kWorker, t, t + 100, on_file(WaitKind::read, kRemote));
  });
  return play;
}

std::vector<int> seconds_with_a_verdict(const Play& play) {
  Analyzer analyzer(kLiveHindsight);
  RecentTicks recent(10 * kSecond);
  std::vector<int> seconds;
  for (int second = 0; second <= kPlaySeconds; ++second) {
    for (const Period& tick : analyzer.add(play.frame(second))) recent.add(tick);
    const auto verdicts = recent.verdicts(analyzer, 0.1);
    const Report report = recent.report(recent.total(), analyzer, 0.1);
    EXPECT_EQ(verdicts.size(), report.jobs.size());
    for (const JobReport& job : report.jobs) {
      EXPECT_EQ(verdicts.at(job.identity.id).cause(), job.verdict.cause());
      if (job.verdict.healthy) continue;
      EXPECT_EQ(verdicts.at(job.identity.id).reason(), "slow_filesystem");
      EXPECT_GE(job.whole.loss_ratio, 0.17) << "the healthy ticks water it down";
      seconds.push_back(second);
    }
  }
  return seconds;
}

TEST(RecentTicks, ANewStallHasItsVerdictWithinThreeSecondsWhereverInATickItBegins) {
  for (int from_ms = 12000; from_ms < 13000; from_ms += 100) {
    const auto seconds = seconds_with_a_verdict(stalled_between(from_ms, kPlaySeconds * 1000));
    ASSERT_FALSE(seconds.empty());
    EXPECT_LE(seconds.front() * 1000 - from_ms, 3000) << from_ms;
    EXPECT_EQ(std::ssize(seconds), kPlaySeconds + 1 - seconds.front()) << "it came and went";
  }
}

TEST(RecentTicks, AStallOfOneTickGetsNoVerdict) {
  EXPECT_THAT(seconds_with_a_verdict(stalled_between(12000, 13000)), testing::IsEmpty());
}

TEST(RecentTicks, AStallTooShortForTheWindowHasAVerdictOnlyWhileItLasts) {
  EXPECT_THAT(seconds_with_a_verdict(stalled_between(12000, 15000)), testing::ElementsAre(14, 15));
}

}  // namespace
}  // namespace whystall
