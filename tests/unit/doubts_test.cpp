// A job is called healthy only if a stall would have shown, and a guess is owned up to.
#include <gmock/gmock.h>

#include "stall/report/job_totals.h"
#include "support/play.h"

namespace whystall {
namespace {

void expect_undecided(const Play& play, const std::string& why, int seconds = 4) {
  const Report report = play.report(seconds);
  const Verdict& verdict = report.jobs.at(0).verdict;
  ASSERT_EQ(verdict.cause(), "unknown");
  EXPECT_THAT(verdict.causes[0].evidence.at(0), testing::HasSubstr(why));
  EXPECT_EQ(verdict.confidence, Confidence::low);
  EXPECT_FALSE(report.has_problem());
}

Play with_no_loader(int own_ms) {
  Play play = lone_trainer();
  Play::each_step(4, [&](int t) {
    play.run(kTrainer, t, t + own_ms, {own("main")});
    play.run(kTrainer, t + own_ms, t + 100, forward());
  });
  return play;
}

TEST(Doubts, ALoopThatMayMakeBatchesInItsOwnBodyIsNotCalledHealthy) {
  expect_undecided(with_no_loader(60), "runs 60% of the time in code that could be making");
  EXPECT_TRUE(only_job(with_no_loader(3)).verdict.healthy);
}

TEST(Doubts, NorIsItInItsSummary) {
  Analyzer analyzer(0);
  JobTotals totals;
  const Play play = with_no_loader(60);
  for (int second = 0; second <= 4; ++second) {
    for (const Period& tick : analyzer.add(play.frame(second))) totals.add(tick);
  }
  const JobSummary summary = totals.summary_of("process/100", 0.1).value();
  EXPECT_FALSE(summary.is_healthy);
  EXPECT_EQ(summary.causes.at(0).reason, Reason::unknown);
}

TEST(Doubts, NorIsATrainerWithNeitherStacksNorWorkers) {
  Play play = lone_trainer();
  play.run(kTrainer, 0, 4000);
  expect_undecided(play, "no data loader is in sight");
}

TEST(Doubts, NorIsOneWhoseStepsHaveStopped) {
  Play play = lone_trainer();
  Play::each_step(4, [&](int t) {
    play.wait(kTrainer, t, t + 2, asleep(WaitKind::timer), in_loader());
    play.run(kTrainer, t + 2, t + 50, forward());
    play.wait(kTrainer, t + 50, t + 100, asleep(WaitKind::timer, 2), in_backward());
  });
  for (int t = 4000; t < 70'000; t += 1000) play.run(kTrainer, t, t + 1000, forward());
  EXPECT_TRUE(only_job(play, 30).verdict.healthy);
  expect_undecided(play, "no step has ended for", 70);
}

TEST(Doubts, AWaitOfATrainerWithNoLoaderThatLeadsToNoDataMayBeNoInput) {
  Play play = lone_trainer();
  play.process(kWorker, 1, "server");
  play.sample(kWorker).outside = true;
  Play::each_step(4, [&](int t) {
    play.run(kTrainer, t, t + 40);
    play.wait(kTrainer, t + 40, t + 100, ended_by(kWorker));
    play.run(kWorker, t, t + 100);
  });
  const Verdict verdict = only_job(play).verdict;
  EXPECT_EQ(verdict.confidence, Confidence::low);
  EXPECT_THAT(verdict.notes, testing::Contains(testing::HasSubstr("something other than input")));
}

}  // namespace
}  // namespace whystall
