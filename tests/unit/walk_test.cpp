// Following a wait to its end, with no stacks to help.
#include <gmock/gmock.h>

#include "collect/jobs/outsiders.h"
#include "stall/accounting/lockstep.h"
#include "stall/series/job_series.h"
#include "support/play.h"

namespace whystall {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr double kExact = 1e-6;
constexpr Pid kServer = 900;

void add_outsider(Play& play, Pid pid) {
  play.process(pid, 1, "server").command = "server";
  play.sample(pid).outside = true;
}

TEST(Walk, GoesThroughAnyNumberOfProcesses) {
  Play play = starved_by(ended_by(kServer));
  for (Pid pid = kServer; pid < kServer + 6; ++pid) {
    add_outsider(play, pid);
    const Wait wait = pid < kServer + 5 ? ended_by(pid + 1) : on_file(WaitKind::read, kLocal);
    Play::each_step(4, [&](int t) { play.wait(pid, t, t + 100, wait); });
  }
  const JobReport job = only_job(play);
  EXPECT_EQ(job.verdict.reason(), "slow_device");
  EXPECT_NEAR(job.hops.at(Hop::endpoint), 2.4, kExact);
}

TEST(Walk, StretchesNothingAndThenRulesNothingOut) {
  Play play = starved_trainer();
  play.process(300, kTrainer, "python");
  Play::each_step(4, [&](int t) {
    play.wait(kWorker, t, t + 99, ended_by(300));
    play.run(kWorker, t + 99, t + 100);
    play.wait(300, t, t + 100, asleep(WaitKind::timer));
  });
  const JobReport job = only_job(play);
  EXPECT_EQ(job.verdict.cause(), "unknown");
  EXPECT_NEAR(job.hops.at(Hop::ingest), 0.04, kExact);
  EXPECT_NEAR(job.unattributed_seconds, 2.36, kExact);
  EXPECT_THAT(job.verdict.ruled_out, IsEmpty());
}

TEST(Walk, EndsWhereThreadsWaitForEachOther) {
  Play play = starved_by(ended_by(201));
  play.thread(201, kWorker, "pt_data_worker");
  Play::each_step(4, [&](int t) { play.wait(201, t, t + 100, ended_by(kWorker)); });
  EXPECT_NEAR(only_job(play).unattributed_seconds, 2.4, kExact);
}

TEST(Walk, AsksForTheStrangerThatEndsAWait) {
  Play play = lone_trainer();
  Play::each_step(4, [&](int t) {
    play.run(kTrainer, t, t + 40);
    play.wait(kTrainer, t + 40, t + 100, {.kind = WaitKind::stranger, .who = kServer, .count = 1});
  });
  Diagnosis diagnosis;
  diagnosis.add(play.frame(0));
  diagnosis.add(play.frame(1));
  EXPECT_THAT(diagnosis.needs().outsiders, ElementsAre(testing::Key(kServer)));
  const JobReport job = only_job(play);
  EXPECT_NEAR(job.whole.stall_ratio, 0.6, kExact);
  EXPECT_EQ(job.verdict.cause(), "unknown");
}

TEST(Walk, NamesAnOutsiderThatComputesAndNeverReportsItAsAJob) {
  Play play = starved_by(ended_by(kServer));
  add_outsider(play, kServer);
  Play::each_step(4, [&](int t) { play.run(kServer, t, t + 100); });
  const JobReport job = only_job(play);
  EXPECT_EQ(job.verdict.reason(), "cpu_bound");
  EXPECT_EQ(job.verdict.causes.at(0).subject, "server (PID 900)");
}

TEST(Walk, GoesThroughAFuseDaemonToItsDisk) {
  Play play = starved_by(on_file(WaitKind::read, kFuse));
  add_outsider(play, kServer);
  Play::each_step(4,
                  [&](int t) { play.wait(kServer, t, t + 100, on_file(WaitKind::read, kLocal)); });
  play.node = [](NodeCounters& node, auto) { node.remote.fuse_daemons[kFuse] = kServer; };
  const Verdict verdict = only_job(play).verdict;
  EXPECT_EQ(verdict.reason(), "slow_device");
  EXPECT_EQ(verdict.causes.at(0).subject, "nvme0n1");
}

TEST(Walk, LaysPollingToTheThreadThatIsBusyMeanwhile) {
  Play play = starved_by(asleep(WaitKind::timer));
  play.thread(201, kWorker, "pt_data_worker");
  Play::each_step(4, [&](int t) { play.wait(201, t, t + 100, on_file(WaitKind::read, kRemote)); });
  const Verdict verdict = only_job(play).verdict;
  EXPECT_EQ(verdict.reason(), "slow_filesystem");
  EXPECT_EQ(verdict.confidence, Confidence::medium);
}

TEST(Walk, DoesNotLayOneWorkersSleepToAnother) {
  Play play = starved_by(asleep(WaitKind::timer));
  play.process(kWorker + 1, kTrainer, "pt_data_worker", true);
  play.run(kWorker + 1, 0, 4000);
  EXPECT_EQ(only_job(play).verdict.cause(), "unknown");
}

TEST(Walk, ALongTimedStepIsNoStallThoughTheWorkersAreBusy) {
  Play play = trainer_with_worker();
  for (int t = 0; t < 12000; t += 3000) {
    play.run(kTrainer, t, t + 10);
    play.wait(kTrainer, t + 10, t + 3000, asleep(WaitKind::unanswered, 8));
  }
  play.run(kWorker, 0, 12000);
  EXPECT_TRUE(only_job(play, 11).verdict.healthy);
}

JobReport waiting_for_a_writer(Wait write) {
  Play play = trainer_with_worker();
  play.thread(101, kTrainer, "python");
  Play::each_step(4, [&](int t) {
    play.run(kTrainer, t, t + 40);
    play.wait(kTrainer, t + 40, t + 100, ended_by(101));
    play.wait(101, t, t + 90, write);
    play.run(101, t + 90, t + 100);
  });
  return only_job(play);
}

TEST(Walk, TellsAThreadsCheckpointFromItsLog) {
  const Wait sync = on_file(WaitKind::sync, kLocal);
  const JobReport saving = waiting_for_a_writer(sync);
  EXPECT_NEAR(saving.whole.checkpoint_ratio, 0.6, kExact);
  EXPECT_EQ(saving.verdict.cause(), "checkpoint");
  const JobReport logging = waiting_for_a_writer(marked(Mark::small_write, sync));
  EXPECT_NEAR(logging.whole.time.at(TimePart::overhead), 0.6, kExact);
  EXPECT_EQ(logging.verdict.reason(), "blocking_call");
  EXPECT_EQ(logging.verdict.causes.at(0).subject, "/data");
}

TEST(Walk, OpeningAFileGoesWithTheWritesThatFollow) {
  const Wait open = marked(Mark::small_write, on_file(WaitKind::change, kRemote));
  const Wait sync = on_file(WaitKind::sync, kRemote);
  Play play = trainer_with_worker();
  Play::each_step(4, [&](int t) {
    play.wait(kTrainer, t, t + 30, open);
    play.run(kTrainer, t + 30, t + 35);
    play.wait(kTrainer, t + 35, t + 55, sync);
    play.wait(kTrainer, t + 55, t + 70, asleep(WaitKind::timer));
    play.wait(kTrainer, t + 70, t + 80, open);  // a log, whose write does not sleep
    play.wait(kTrainer, t + 80, t + 100, asleep(WaitKind::timer));
  });
  const JobReport job = only_job(play);
  EXPECT_NEAR(job.whole.checkpoint_ratio, 0.5, kExact);
  EXPECT_NEAR(job.whole.time.at(TimePart::overhead), 0.1, kExact);
}

TEST(Walk, NamesTheHolderOfTheLockThroughItsTimeOuts) {
  Play play = trainer_with_worker();
  play.thread(101, kTrainer, "saver");
  Play::each_step(4, [&](int t) {
    play.run(kTrainer, t, t + 50);
    for (int ms = 50; ms < 95; ms += 5)
      play.wait(kTrainer, t + ms, t + ms + 5, marked(Mark::gil, asleep(WaitKind::unanswered)));
    play.wait(kTrainer, t + 95, t + 100, marked(Mark::gil, ended_by(101)));
    play.run(101, t + 50, t + 100);
  });
  const JobReport job = only_job(play);
  EXPECT_NEAR(job.whole.time.at(TimePart::overhead), 0.5, kExact);
  EXPECT_EQ(job.verdict.reason(), "gil");
  EXPECT_THAT(job.verdict.causes.at(0).subject, HasSubstr("saver"));
}

TEST(Walk, TimeWithNoRecordIsUnexplainedAndNotHealthy) {
  Play play = trainer_with_worker();
  play.run(kTrainer, 0, 3000);
  const JobReport job = only_job(play);
  EXPECT_NEAR(job.whole.time.at(TimePart::unexplained), 0.25, kExact);
  EXPECT_EQ(job.verdict.cause(), "unknown");
}

// Each of ten ranks is late for `steps` in a row.
Play stalling_by_turns(bool launched_as_ranks, int steps = 1, int seconds = 4) {
  constexpr Pid kRanks = 10;
  Play play;
  for (Pid i = 0; i < kRanks; ++i) {
    ProcessFacts& facts = play.process(kTrainer + i, 1, "python");
    facts.environment = {{"SLURM_JOB_ID", "7"}};
    if (launched_as_ranks) facts.environment["RANK"] = std::to_string(i);
    play.process(kWorker + i, kTrainer + i, "pt_data_worker", true);
    Play::each_step(seconds, [&](int t) {
      const bool is_late = static_cast<Pid>(t / 100 / steps) % kRanks == i;
      play.wait(kTrainer + i, t, t + 40, is_late ? ended_by(kWorker + i) : asleep(WaitKind::timer));
      play.run(kTrainer + i, t + 40, t + 100);
      play.wait(kWorker + i, t, t + 100, on_file(WaitKind::read, kLocal));
    });
  }
  return play;
}

// The share of input in whystall_job_seconds_total.
double counted_stall(const Play& play, int seconds) {
  Analyzer analyzer(0);
  SeriesStore store;
  for (int second = 0; second <= seconds; ++second) {
    for (const Period& tick : analyzer.add(play.frame(second)))
      kJobSeries.fill(tick, tick.span.end, store);
  }
  return store.at(kJobSeries.job_seconds, {"slurm/7", "input"}).value / seconds;
}

TEST(Lockstep, RanksLoseTheUnionOfTheirStalls) {
  const JobReport job = only_job(stalling_by_turns(true));
  EXPECT_NEAR(job.worst().stall_ratio, 0.04, kExact);
  EXPECT_NEAR(job.whole.stall_ratio, 0.4, kExact);
  EXPECT_NEAR(job.hops.at(Hop::endpoint), 1.6, kExact);
  EXPECT_NEAR(total_of(job.whole.time), 1, kExact);
  EXPECT_EQ(job.verdict.reason(), "slow_device");
}

TEST(Lockstep, RunsThatOnlyShareAJobDoNot) {
  EXPECT_TRUE(only_job(stalling_by_turns(false)).verdict.healthy);
}

TEST(Lockstep, TheCountersAgree) {
  EXPECT_NEAR(counted_stall(stalling_by_turns(true, 10, 20), 20), 0.4, kExact);
  EXPECT_LT(counted_stall(stalling_by_turns(false, 10, 20), 20), 0.05);
}

TEST(Lockstep, TheUnionHoldsWhereOnlyOneRankWasSeenToStart) {
  std::map<Pid, RankPeriod> ranks{{1, {}}, {2, {.startup_seconds = 5}}};
  JobPeriod job;
  for (const Pid leader : {2U, 1U, 2U}) {
    std::map<Pid, RankCourse> courses;
    for (auto& [pid, rank] : ranks) {
      rank.ledger = {};
      rank.ledger.observed = 1;
      rank.ledger.add(pid == leader ? TimePart::input : TimePart::compute, Activity{}, 1);
      courses[pid].add({0, kSecond}, rank.ledger);
    }
    job.append({.ranks = ranks, .together = in_lockstep(ranks, courses)});
  }
  EXPECT_NEAR(job.together->stalled(), 3, kExact);
}

TEST(Outsiders, AreFewAndAreLetGo) {
  std::map<Pid, Claimant> many;
  for (Pid pid = 0; pid < 2 * Outsiders::kMost; ++pid) many[kServer + pid] = {};
  Outsiders outsiders;
  EXPECT_EQ(outsiders.want(many, Play::at(0)).size(), Outsiders::kMost);

  Play play = lone_trainer();
  add_outsider(play, kServer);
  outsiders.follow(play.frame(1));
  EXPECT_THAT(outsiders.unwanted(Play::at(1000)), IsEmpty());
  EXPECT_THAT(outsiders.unwanted(Play::at(1000) + Outsiders::kKeptFor), ElementsAre(kServer));
  play.sample(kTrainer).exited = Play::at(1000);
  outsiders.follow(play.frame(3));
  EXPECT_THAT(outsiders.unwanted(Play::at(3000)), ElementsAre(kServer));
}

}  // namespace
}  // namespace whystall
