// Which time is a stall, and whose work it is charged to.
#include <gmock/gmock.h>

#include "support/play.h"

namespace whystall {
namespace {

constexpr double kClose = 1e-6;

TEST(StallModel, AWaitThatAWorkerEndsIsAStall) {
  const JobReport job = only_job(starved_by(on_file(WaitKind::read, kLocal)));
  EXPECT_NEAR(job.whole.stall_ratio, 0.6, kClose);
  EXPECT_NEAR(job.hops.at(Hop::endpoint), 2.4, kClose);
  EXPECT_EQ(job.hops.at(Hop::ingest), 0);
  EXPECT_EQ(job.hops.at(Hop::network), 0);
  EXPECT_FALSE(job.hops.contains(Hop::gpu_transfer));
}

TEST(StallModel, WorkOutsideTheStallIsNotCharged) {
  Play play = starved_trainer();
  Play::each_step(4, [&](int t) {
    play.wait(kWorker, t, t + 40, on_file(WaitKind::read, kLocal));
    play.run(kWorker, t + 40, t + 100);
  });
  EXPECT_EQ(only_job(play).hops.at(Hop::endpoint), 0);
}

TEST(StallModel, OnlyTheWorkerThatWasAwaitedIsCharged) {
  Play play = starved_by(on_file(WaitKind::read, kRemote));
  for (Pid pid = 201; pid < 208; ++pid) {
    play.process(pid, kTrainer, "pt_data_worker", true);
    play.run(pid, 0, 4000);
  }
  const JobReport job = only_job(play);
  EXPECT_NEAR(job.whole.stall_ratio, 0.6, kClose);
  EXPECT_EQ(job.hops.at(Hop::ingest), 0);
}

TEST(StallModel, IsFollowedThroughThePinningThreadAndAFeeder) {
  Play play = trainer_with_worker();
  play.thread(101, kTrainer, "python");
  play.thread(201, kWorker, "pt_data_worker");
  Play::each_step(4, [&](int t) {
    play.run(kTrainer, t, t + 50);
    play.wait(kTrainer, t + 50, t + 100, ended_by(101));
    play.wait(101, t, t + 90, ended_by(201));
    play.run(101, t + 90, t + 100);
    play.wait(201, t, t + 100, ended_by(kWorker));
    play.wait(kWorker, t, t + 100, on_file(WaitKind::read, kLocal));
  });
  const JobReport job = only_job(play);
  EXPECT_NEAR(job.hops.at(Hop::endpoint), 1.6, kClose);
  EXPECT_NEAR(job.hops.at(Hop::ingest), 0.4, kClose);
}

TEST(StallModel, ShortStallsAreNotAllChargedToABusyRelay) {
  Play play = trainer_with_worker();
  play.thread(101, kTrainer, "pt_data_pin");
  Play::each_step(4, [&](int t) {
    play.alternate(kTrainer, t, 70, ended_by(101));
    play.alternate(101, t, 40, ended_by(kWorker));
    play.wait(kWorker, t, t + 100, on_file(WaitKind::read, kLocal));
  });
  EXPECT_NEAR(only_job(play).hops.at(Hop::endpoint), 4 * 0.3 * 0.6, kClose);
}

TEST(StallModel, CollectivesTimersAndGpusAreNoStall) {
  Play play = trainer_with_worker();
  play.process(kTrainer, 1, "python").environment = {{"RANK", "0"}};
  play.thread(101, kTrainer, "python");
  Play::each_step(4, [&](int t) {
    play.wait(kTrainer, t, t + 40, ended_by(101));
    play.wait(kTrainer, t + 40, t + 60, asleep(WaitKind::timer));
    play.wait(kTrainer, t + 60, t + 79, asleep(WaitKind::socket));
    play.run(kTrainer, t + 79, t + 80);
    play.wait(kTrainer, t + 80, t + 100, asleep(WaitKind::unanswered, 9));
    play.wait(kWorker, t, t + 100, on_file(WaitKind::read, kLocal));
  });
  const JobReport job = only_job(play);
  EXPECT_EQ(job.whole.stall_ratio, 0);
  EXPECT_TRUE(job.verdict.healthy);
}

TEST(StallModel, CpuDeniedInTheStepIsShownApart) {
  Play play = trainer_with_worker();
  Play::each_step(4, [&](int t) {
    play.run(kTrainer, t, t + 50);
    play.preempt(kTrainer, t + 50, t + 100);
  });
  const JobReport job = only_job(play);
  EXPECT_EQ(job.whole.stall_ratio, 0);
  EXPECT_NEAR(job.cpu_denied_ratio, 0.5, kClose);
}

TEST(StallModel, AHangShowsWhileItLasts) {
  Play play = trainer_with_worker();
  play.wait(kTrainer, 0, 60000, ended_by(kWorker));
  play.wait(kWorker, 0, 60000, on_file(WaitKind::read, kRemote));
  const JobReport job = only_job(play, 30);
  EXPECT_NEAR(job.whole.stall_ratio, 1, kClose);
  EXPECT_EQ(job.verdict.reason(), "unresponsive");
}

TEST(StallModel, AHangGoesOnThroughATimeOutJustBeforeTheEnd) {
  Play play = trainer_with_worker();
  play.wait(kTrainer, 0, 3400, asleep(WaitKind::unanswered, 7));
  play.wait(kTrainer, 3400, 8400, asleep(WaitKind::unanswered, 7));
  play.wait(kWorker, 0, 60000, on_file(WaitKind::read, kRemote));
  EXPECT_NEAR(only_job(play).whole.stall_ratio, 1, kClose);
}

TEST(StallModel, AHangInACollectiveIsNoStallEvenIfWorkersAreBusy) {
  Play play = trainer_with_worker();
  play.thread(101, kTrainer, "pt_gloo_runloop");
  play.wait(kTrainer, 0, 500, ended_by(101, 7));
  play.wait(kTrainer, 500, 60000, ended_by(101, 7));
  play.run(kWorker, 0, 60000);
  EXPECT_EQ(only_job(play).whole.stall_ratio, 0);
}

TEST(StallModel, AHangWithIdleWorkersIsNeitherAStallNorHealthy) {
  Play play = trainer_with_worker();
  play.wait(kTrainer, 0, 60000, asleep(WaitKind::unanswered));
  play.wait(kWorker, 0, 60000, asleep(WaitKind::unanswered));
  EXPECT_EQ(only_job(play).verdict.cause(), "hang");
  EXPECT_TRUE(play.report().has_problem());
  EXPECT_EQ(only_job(play).whole.stall_ratio, 0);
}

TEST(StallModel, OwnWritesAreCheckpointsAndOwnReadsAreStalls) {
  Play play;
  play.process(kTrainer, 1, "python");
  Play::each_step(4, [&](int t) {
    play.wait(kTrainer, t, t + 10, on_file(WaitKind::read, kLocal));
    play.wait(kTrainer, t + 10, t + 60, on_file(WaitKind::sync, kLocal));
    play.run(kTrainer, t + 60, t + 100);
  });
  const JobReport job = only_job(play);
  EXPECT_NEAR(job.whole.stall_ratio, 0.1, kClose);
  EXPECT_NEAR(job.whole.checkpoint_ratio, 0.5, kClose);
  EXPECT_NEAR(job.hops.at(Hop::endpoint), 0.4, kClose);
  EXPECT_EQ(job.verdict.cause(), "checkpoint");
}

TEST(StallModel, ANewWorkersFirstBatchIsStartUp) {
  Play play = trainer_with_worker();
  play.sample(kWorker).started = Play::at(1000);
  play.run(kTrainer, 0, 1000);
  play.wait(kTrainer, 1000, 3000, ended_by(kWorker));
  play.run(kWorker, 1000, 3000);
  play.run(kTrainer, 3000, 4000);
  EXPECT_EQ(only_job(play).verdict.reason(), "worker_startup");
}

}  // namespace
}  // namespace whystall
