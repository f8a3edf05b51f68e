#include "stall/view/summary.h"

#include <gmock/gmock.h>

#include "stall/report/job_totals.h"
#include "store/digests.h"
#include "store/messages.h"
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

// It trains from second 4 to 8 on CPU 0, which a hog shares if there is one. The node is idle
// before, and afterwards another process has that CPU.
Play short_job(bool has_hog) {
  Play play;
  play.process(kTrainer, 1, "python").cpus = {0};
  play.process(kWorker, kTrainer, "pt_data_worker", true).cpus = {0};
  for (const Tid tid : {kTrainer, kWorker}) play.sample(tid).exited = Play::at(8000);
  for (int t = 4000; t < 8000; t += 100) {
    play.wait(kTrainer, t, t + 65, asleep(WaitKind::timer), in_backward());
    play.wait(kTrainer, t + 65, t + 100, ended_by(kWorker), in_loader());
    if (has_hog) play.preempt(kWorker, t, t + 50, in_worker("augment"));
    play.run(kWorker, has_hog ? t + 50 : t, t + 100, in_worker("augment"));
  }
  play.finish_frame = [=](Frame& frame, int second) {
    if (second < 4) frame.threads.clear();
    frame.node.cpu_busy = {{0, std::clamp(second - 4, 0, 5) * kSecond}, {1, 0}};
    if (second > 8) frame.node.cpu_rivals[7] = {"later", "/", 9};
    if (second > 4 && second <= 8) frame.node.cpu_rivals[8] = {"elsewhere", "/", 5};
    if (frame.node.cpu_rivals.contains(8)) frame.node.cpu_rivals[8].cpus = {{1}};
    if (second > 4 && second <= 8 && has_hog) frame.node.cpu_rivals[9] = {"hog", "/", 1};
  };
  return play;
}

struct Answers {
  Verdict live, from_frames, from_digest;
  JobSummary summary;
};

Answers answers_on(const Play& play) {
  Diagnosis live({.focus = {Play::at(5000), Play::at(7000)}});
  Diagnosis from_frames;
  Diagnosis from_digest;
  JobTotals totals;
  Period digest;
  Analyzer analyzer(0);
  for (int second = 0; second <= 20; ++second) {
    live.add(play.frame(second));
    from_frames.add(play.frame(second));
    for (const Period& tick : analyzer.add(play.frame(second))) {
      totals.add(tick);
      digest.append(tick);
    }
  }
  from_digest.add(unpack_digest(pack_digest(digest)).value());
  const auto verdict_of = [](Diagnosis& one) { return one.finish().jobs.at(0).verdict; };
  return {verdict_of(live), verdict_of(from_frames), verdict_of(from_digest),
          unpack<JobSummary>(pack(totals.summary_of("process/100", 0.1).value())).value()};
}

TEST(Summary, AndTheHistoryOfAJobThatHasEndedSayWhatWasSaidLive) {
  const Answers answers = answers_on(short_job(false));
  const Fix& fix = answers.live.fixes.at(0);
  ASSERT_EQ(fix.setting, "cpus");
  for (const Verdict& later : {answers.from_frames, answers.from_digest}) {
    EXPECT_EQ(later.causes.at(0).evidence, answers.live.causes.at(0).evidence);
    EXPECT_EQ(later.fixes.at(0).text, fix.text);
  }
  const SummaryDetails& details = answers.summary.details.value();
  EXPECT_EQ(answers.summary.causes.at(0).evidence, answers.live.causes.at(0).evidence);
  EXPECT_EQ(std::tie(details.fixes.at(0).text, details.fixes.at(0).to), std::tie(fix.text, fix.to));
  EXPECT_EQ(details.code.at(0).at.function, "augment");
}

TEST(Summary, AJobThatWouldKeepUpAloneLosesAllToTheHogOfItsOwnTimeAndCpu) {
  const Answers answers = answers_on(short_job(true));
  for (const auto& causes : {answers.live.causes, answers.from_frames.causes,
                             answers.from_digest.causes, answers.summary.causes}) {
    EXPECT_EQ(causes.at(0).reason, Reason::cpu_contention);
    EXPECT_GT(causes.at(0).share, 0.9);
  }
  EXPECT_THAT(answers.from_frames.fixes.at(0).text, testing::HasSubstr("stop or move hog"));
  EXPECT_THAT(summary_json(answers.summary), testing::Not(testing::HasSubstr("hog")));
}

TEST(Summary, ARankThatRunsAgainIsOneRankWithoutItsStartUps) {
  JobTotals totals;
  Nanos now = 0;
  for (const Pid pid : {10U, 20U}) {
    for (int second = 0; second < 100; ++second, now += kSecond) {
      Period tick{{now, now + kSecond}, 1};
      JobPeriod& job = tick.jobs["run"] = {.identity = {"run"}};
      RankPeriod& rank = job.ranks[pid];
      rank.ledger.observed = rank.ledger.ran = 1;
      if (second >= 40) rank.startup_seconds = 40;
      // Each tick waits for servers that no other does.
      for (PeerId peer = 1; peer <= 10; ++peer)
        rank.ledger
            .stall[{.state = State::socket, .peer = peer + 10 * static_cast<PeerId>(second)}] =
            0.05;
      totals.add(tick);
    }
  }
  const JobSummary summary = totals.summary_of("run", 0.1).value();
  EXPECT_EQ(summary.ranks, 1);
  EXPECT_NEAR(summary.totals.observed, 120, 1e-6);
  EXPECT_NEAR(summary.totals.stalled, 60, 1e-6);
}

TEST(Summary, AStarvedStageCountsAfterALongerOneUnlessItIsBrief) {
  const auto after_a_healthy_stage = [](int seconds) {
    JobTotals totals;
    for (int second = 0; second < 500 + seconds; ++second) {
      Period tick{{second * kSecond, (second + 1) * kSecond}, 1};
      JobPeriod& job = tick.jobs["run"] = {.identity = {"run"}};
      RankPeriod& rank = job.ranks[second < 500 ? 10 : 20];
      rank.ledger.observed = rank.ledger.ran = 1;
      if (second >= 500) rank.label = 3;
      if (second >= 500) rank.losses[{Reason::cpu_bound, Hop::ingest}] = 0.6;
      totals.add(tick);
    }
    return totals.summary_of("run", 0.1).value();
  };
  EXPECT_FALSE(after_a_healthy_stage(100).is_healthy);
  EXPECT_EQ(after_a_healthy_stage(100).worst_rank, 3);
  EXPECT_EQ(after_a_healthy_stage(10).worst_rank, 0);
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
  summary.details = {.code = {{{summary.host, summary.host}, {}, summary.host, 1}},
                     .fixes = {{summary.host, summary.host, summary.host, {}, summary.host}},
                     .no_help = summary.host,
                     .ranks = {{.subject = summary.host}}};
  for (const std::string& output : {summary_text(summary, {}), summary_json(summary)})
    EXPECT_EQ(output.find_first_of("\033\a\xff"), std::string::npos);
}

}  // namespace
}  // namespace whystall
