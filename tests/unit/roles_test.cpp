// Who is a trainer, a worker, a launcher or a bystander, when nothing has a telling name.
#include <gmock/gmock.h>

#include "support/play.h"

namespace whystall {
namespace {

using testing::ElementsAre;

constexpr Pid kLauncher = 50;

void feed(Play& play, Tid trainer, Tid worker, int stall_ms) {
  Play::each_step(4, [&](int t) {
    play.run(trainer, t, t + 100 - stall_ms);
    play.wait(trainer, t + 100 - stall_ms, t + 100, ended_by(worker));
    play.wait(worker, t, t + 100, on_file(WaitKind::read, kLocal));
  });
}

TEST(Roles, AForkServersChildrenAreItsParentsWorkers) {
  Play play;
  play.process(kTrainer, 1, "python");
  play.process(150, kTrainer, "python").launch = Launch::forkserver;
  play.process(kWorker, 150, "python", true).launch = Launch::forkserver;
  feed(play, kTrainer, kWorker, 60);
  const Report report = play.report();
  ASSERT_EQ(report.jobs.size(), 1U);
  EXPECT_THAT(report.jobs[0].pids, ElementsAre(kTrainer, kWorker));
  EXPECT_NEAR(report.jobs[0].whole.stall_ratio, 0.6, 1e-6);
}

TEST(Roles, ALauncherThatReadsItsChildsLogIsNotStalled) {
  Play play;
  play.process(kLauncher, 1, "python");
  play.process(kTrainer, kLauncher, "python");
  Play::each_step(4, [&](int t) {
    play.wait(kLauncher, t, t + 100, ended_by(kTrainer));
    play.run(kTrainer, t, t + 100);
  });
  const Report report = play.report();
  ASSERT_EQ(report.jobs.size(), 1U);
  EXPECT_THAT(report.jobs[0].pids, ElementsAre(kTrainer));
  EXPECT_EQ(report.jobs[0].whole.loss_ratio, 0);
}

TEST(Roles, SpawnedRanksAreOneJobJudgedByTheWorst) {
  Play play;
  play.process(kLauncher, 1, "python");
  Play::each_step(4, [&](int t) { play.wait(kLauncher, t, t + 100, ended_by(kTrainer)); });
  for (Pid i = 0; i < 4; ++i) {
    play.process(kTrainer + i, kLauncher, "python").launch = Launch::spawn;
    play.process(kWorker + i, kTrainer + i, "python", true);
    feed(play, kTrainer + i, kWorker + i, i == 2 ? 30 : 1);
  }
  const Report report = play.report();
  ASSERT_EQ(report.jobs.size(), 1U);
  EXPECT_EQ(report.jobs[0].identity.id, "process/50");
  EXPECT_EQ(report.jobs[0].ranks.size(), 4U);
  EXPECT_EQ(report.jobs[0].worst().pid, kTrainer + 2);
  EXPECT_FALSE(report.jobs[0].verdict.healthy);
}

TEST(Roles, AJobThatHungBeforeWeCameStillHasItsWorkers) {
  Play play;
  play.process(kTrainer, 1, "python");
  play.process(kWorker, kTrainer, "python", true);
  play.process(kWorker + 1, kTrainer, "python", true);
  play.wait(kTrainer, 0, 60000, ended_by(kWorker));
  play.wait(kWorker, 0, 60000, on_file(WaitKind::read, kRemote));
  play.wait(kWorker + 1, 0, 60000, ended_by(kTrainer));
  const JobReport job = play.report().jobs.at(0);
  EXPECT_EQ(job.worst().pid, kTrainer);
  EXPECT_EQ(job.worst().workers, 2U);
  EXPECT_EQ(job.verdict.reason(), "unresponsive");
}

TEST(Roles, SoHasOneThatGetsNoBatchWhileWeWatch) {
  Play play;
  play.process(kTrainer, 1, "python");
  play.process(kWorker, kTrainer, "python", true);
  play.wait(kTrainer, 0, 60000, ended_by(kWorker));
  for (int t = 0; t < 4000; t += 500) {
    play.wait(kWorker, t, t + 485, on_file(WaitKind::read, kRemote));
    play.run(kWorker, t + 485, t + 500);
  }
  const JobReport job = play.report().jobs.at(0);
  EXPECT_EQ(job.worst().pid, kTrainer);
  EXPECT_EQ(job.worst().workers, 1U);
}

TEST(Roles, AWorkerThatIsNeverWaitedForIsNotTakenForATrainer) {
  Play play;
  play.process(kTrainer, 1, "python");
  play.process(kWorker, kTrainer, "python", true);
  Play::each_step(4, [&](int t) {
    play.wait(kTrainer, t, t + 100, asleep(WaitKind::timer));
    play.wait(kWorker, t, t + 80, on_file(WaitKind::read, kLocal));
    play.wait(kWorker, t + 80, t + 100, ended_by(kTrainer));
  });
  const JobReport job = play.report().jobs.at(0);
  EXPECT_EQ(job.worst().pid, kTrainer);
  EXPECT_TRUE(job.verdict.healthy);
}

TEST(Roles, AThreadIsAWorkerOnlyIfItReadsInput) {
  Play loading;
  loading.process(kTrainer, 1, "python");
  loading.thread(101, kTrainer, "python");
  Play computing = loading;
  feed(loading, kTrainer, 101, 60);
  Play::each_step(4, [&](int t) {
    computing.run(kTrainer, t, t + 40);
    computing.wait(kTrainer, t + 40, t + 100, ended_by(101));
    computing.run(101, t, t + 100);
  });
  EXPECT_EQ(loading.report().jobs.at(0).verdict.reason(), "slow_device");
  const Verdict verdict = computing.report().jobs.at(0).verdict;
  // With no stacks and no loader in sight, that thread could be either.
  EXPECT_EQ(verdict.cause(), "unknown");
  EXPECT_EQ(computing.report().jobs.at(0).whole.stall_ratio, 0);
}

TEST(Roles, TheLoopMayRunOutsideTheMainThread) {
  Play play;
  play.process(kTrainer, 1, "ray::Worker");
  play.thread(101, kTrainer, "python");
  play.process(kWorker, kTrainer, "python", true);
  play.sample(kWorker).parent_tid = 101;
  play.wait(kTrainer, 0, 60000, asleep(WaitKind::unanswered));
  feed(play, 101, kWorker, 60);
  EXPECT_NEAR(play.report().jobs.at(0).whole.stall_ratio, 0.6, 1e-6);
}

TEST(Roles, ABystanderDoesNotBecomeAJobWhenTheTrainerEnds) {
  Play play = starved_by(on_file(WaitKind::read, kLocal));
  play.process(300, kTrainer, "tensorboard");
  play.run(300, 0, 60000);
  play.sample(kTrainer).exited = play.sample(kWorker).exited = Play::at(4000);
  const Report report = play.report(40);
  ASSERT_EQ(report.jobs.size(), 1U);
  EXPECT_NEAR(report.jobs[0].observed_seconds, 4, 1e-6);
}

TEST(Roles, AnIdleProcessIsUnknownNotHealthy) {
  Play play;
  play.process(kTrainer, 1, "sleep");
  play.wait(kTrainer, 0, 60000, asleep(WaitKind::timer));
  EXPECT_EQ(play.report().jobs.at(0).verdict.cause(), "unknown");
  EXPECT_FALSE(play.report().has_problem());
}

TEST(Roles, AForkThatInheritedTheGpuIsNoRank) {
  Play play;
  play.process(kTrainer, 1, "python").holds_gpu = true;
  play.process(300, kTrainer, "python", true).holds_gpu = true;
  play.run(kTrainer, 0, 60000);
  play.wait(300, 0, 60000, asleep(WaitKind::unanswered));
  const Report report = play.report();
  ASSERT_EQ(report.jobs.size(), 1U);
  EXPECT_THAT(report.jobs[0].pids, ElementsAre(kTrainer));
}

TEST(Roles, RanksStartedByRankZeroAreOneJobWithIt) {
  Play play;
  play.process(kTrainer, 1, "python").holds_gpu = true;
  ProcessFacts& second = play.process(kTrainer + 1, kTrainer, "python");
  second.holds_gpu = true;
  second.environment = {{"LOCAL_RANK", "1"}};
  for (const Pid pid : {kTrainer, kTrainer + 1}) play.run(pid, 0, 60000);
  const Report report = play.report();
  ASSERT_EQ(report.jobs.size(), 1U);
  EXPECT_EQ(report.jobs[0].ranks.size(), 2U);
}

TEST(Roles, RanksThatInheritedOneNumberKeepDistinctLabels) {
  Play play;
  for (Pid i = 0; i < 3; ++i) {
    ProcessFacts& facts = play.process(kTrainer + i, 1, "python");
    facts.holds_gpu = true;
    facts.environment = {{"SLURM_JOB_ID", "7"}, {"SLURM_PROCID", "0"}};
  }
  play.sample(kTrainer).exited = Play::at(1500);
  Tracker tracker;
  const auto labels_at = [&](int second) {
    tracker.release_before(Play::at(second * 1000));
    tracker.add(play.frame(second));
    std::vector<std::uint32_t> labels;
    for (const Rank& rank : tracker.jobs().at(0).ranks) labels.push_back(rank.label);
    return labels;
  };
  EXPECT_THAT(labels_at(0), ElementsAre(0, 1, 2));
  EXPECT_THAT(labels_at(2), ElementsAre(0, 1, 2));
  EXPECT_THAT(labels_at(9), ElementsAre(1, 2));
}

TEST(Roles, ACompilerThatTalksToItsOwnThreadIsNoWorker) {
  Play play;
  play.process(kTrainer, 1, "python").holds_gpu = true;
  play.thread(101, kTrainer, "python");
  play.process(300, kTrainer, "python");
  Play::each_step(4, [&](int t) {
    play.alternate(kTrainer, t, 10, ended_by(101));
    play.alternate(101, t, 1, ended_by(300));
    play.alternate(300, t, 90, ended_by(kTrainer));
  });
  EXPECT_EQ(play.report().jobs.at(0).whole.stall_ratio, 0);
}

TEST(Roles, ACompileServerThatOpensTheGpuIsNoRank) {
  Play play;
  for (Pid i = 0; i < 2; ++i) {
    for (const auto& [pid, parent] : {std::pair(kTrainer + i, 1U), {300 + i, kTrainer + i}}) {
      ProcessFacts& facts = play.process(pid, parent, "python");
      facts.holds_gpu = true;
      facts.environment = {{"SLURM_JOB_ID", "7"}, {"RANK", std::to_string(8 + i)}};
      play.run(pid, 0, 60000);
    }
  }
  const JobReport job = only_job(play);
  ASSERT_EQ(job.ranks.size(), 2U);
  EXPECT_EQ(job.ranks[0].rank, 8U);
  EXPECT_EQ(job.ranks[1].rank, 9U);
}

TEST(Roles, OneWakeUpOfAWorkerMakesNoRelay) {
  Play play = trainer_with_worker();
  play.thread(101, kTrainer, "python");
  play.wait(kWorker, 0, 500, ended_by(101));
  Play::each_step(4, [&](int t) {
    play.run(kTrainer, t, t + 40);
    play.wait(kTrainer, t + 40, t + 100, ended_by(101));
    play.wait(101, t, t + 40, ended_by(kTrainer));
    play.run(101, t + 40, t + 100);
  });
  EXPECT_TRUE(only_job(play).verdict.healthy);
}

TEST(Roles, AReusedThreadIdInheritsNothing) {
  Play play = starved_by(on_file(WaitKind::read, kLocal));
  Tracker tracker;
  tracker.add(play.frame(0));
  tracker.add(play.frame(1));
  ASSERT_GT(tracker.tasks().threads.at(kWorker).usage().input_waits, 0);
  play.sample(kWorker).started = Play::at(5500);
  tracker.add(play.frame(6));
  EXPECT_EQ(tracker.tasks().threads.at(kWorker).usage().input_waits, 0);
}

}  // namespace
}  // namespace whystall
