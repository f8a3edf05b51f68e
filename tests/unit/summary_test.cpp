#include "stall/view/summary.h"

#include <gmock/gmock.h>

#include "stall/report/job_totals.h"
#include "support/play.h"

namespace whystall {
namespace {

JobTotals totals_of(const Play& play) {
  JobTotals totals;
  Analyzer analyzer(0);
  for (int second = 0; second <= 4; ++second) {
    for (const Period& period : analyzer.add(play.frame(second))) totals.add(period);
  }
  return totals;
}

TEST(Summary, AddsUpToTheReportOnTheSameTime) {
  const Play play = starved_by(on_file(WaitKind::read, kRemote, 4));
  const JobTotals totals = totals_of(play);
  const JobSummary summary = totals.summary_of("process/100", 0.1).value();
  EXPECT_NEAR(summary.totals.observed, 4, 1e-6);
  EXPECT_NEAR(summary.hops.at(Hop::endpoint), 2.4, 1e-6);
  EXPECT_THAT(summary_text(summary, {}),
              testing::AllOf(testing::HasSubstr("STALLED 60%"), testing::HasSubstr("/lustre")));
  EXPECT_TRUE(totals.summary_of("process/100", 0.7).value().is_healthy);
}

TEST(Summary, IsOnlyOfAJobThatWasSeenLately) {
  JobTotals totals = totals_of(starved_by(on_file(WaitKind::read, kRemote)));
  for (const char* other : {"", "100", "process/10"}) EXPECT_FALSE(totals.summary_of(other, 0.1));
  totals.forget_ended(0);
  EXPECT_TRUE(totals.summary_of("process/100", 0.1));
  totals.add({.span = {Play::at(5000), Play::at(6000)}});
  totals.forget_ended(kSecond);
  EXPECT_FALSE(totals.summary_of("process/100", 0.1));
}

TEST(Summary, OfASlurmJobOutlastsAPauseUntilManyOthersHaveRun) {
  JobTotals totals;
  Nanos now = 0;
  const auto train = [&](int number, Nanos after) {
    now += after;
    Period period{.span = {now - kSecond, now}};
    JobPeriod& job = period.jobs["slurm/" + std::to_string(number)];
    job.identity = {"slurm/" + std::to_string(number), std::to_string(number)};
    job.ranks[1].ledger.observed = 1;
    totals.add(period);
    totals.forget_ended(300 * kSecond);
  };
  for (const int number : {0, 1, 0}) train(number, 3600 * kSecond);
  EXPECT_EQ(totals.summary_of("slurm/0", 0.1).value().totals.observed, 2);
  for (int number = 2; number <= 512; ++number) train(number, kSecond);
  EXPECT_TRUE(totals.summary_of("slurm/0", 0.1));
  EXPECT_FALSE(totals.summary_of("slurm/1", 0.1));
}

TEST(Summary, KeepsTextFromJobsAsText) {
  JobSummary summary;
  summary.identity.id = summary.command = summary.host = "\033]0;x\a\xff";
  Cause& cause = summary.causes.emplace_back();
  cause.evidence = cause.advice = {cause.subject = summary.host};
  for (const std::string& output : {summary_text(summary, {}), summary_json(summary)})
    EXPECT_EQ(output.find_first_of("\033\a\xff"), std::string::npos);
}

}  // namespace
}  // namespace whystall
