// The code behind a loss, the model of a pipeline, and the fixes that follow from it.
#include <gmock/gmock.h>

#include "stall/fixes/pipeline.h"
#include "support/play.h"

namespace whystall {
namespace {

TEST(Pipelines, WorkersGainUntilTheStepOrTheCpusAreTheLimit) {
  Pipeline reading{.step = {.wait = 0.1}, .make = {.wait = 0.6}, .cpus = 2};
  Pipeline decoding{.step = {.wait = 0.1}, .make = {.cpu = 0.6}, .cpus = 2};
  for (const auto& [workers, read, decoded] : {std::tuple{0U, 0.7, 0.7},
                                               {1U, 0.6, 0.6},
                                               {2U, 0.3, 0.3},
                                               {4U, 0.15, 0.3},
                                               {12U, 0.1, 0.3}}) {
    reading.workers = decoding.workers = workers;
    EXPECT_NEAR(seconds_for_batch(reading), read, 1e-3) << workers;
    EXPECT_NEAR(seconds_for_batch(decoding), decoded, 1e-3) << workers;
  }
}

TEST(Pipelines, PrefetchHidesRareSlowBatchesButNoSteadyLag) {
  Pipeline steady{.step = {.wait = 0.1}, .make = {.wait = 0.2}, .workers = 1};
  Pipeline uneven{
      .step = {.wait = 0.1}, .make = {.wait = 0.05}, .sizes = std::vector(20, 0.0), .workers = 1};
  uneven.sizes[0] = 20;
  EXPECT_NEAR(seconds_for_batch(uneven), 0.14, 1e-3);
  steady.prefetch = uneven.prefetch = 10;
  EXPECT_NEAR(seconds_for_batch(uneven), 0.1, 1e-3);
  EXPECT_NEAR(seconds_for_batch(steady), 0.2, 1e-3);
}

TEST(Pipelines, EachEpochWaitsForItsFirstBatch) {
  const Pipeline pipeline{.step = {.wait = 0.1},
                          .make = {.wait = 0.05},
                          .workers = 2,
                          .epoch = 10,
                          .epoch_pause = 0.45};
  EXPECT_NEAR(seconds_for_batch(pipeline), 0.15, 1e-6);
}

// One worker spends 60 ms on `augment` and then 40 on `collate`. The stall sees only the latter.
Play with_slow_worker(const PythonStack& waiting = in_loader()) {
  Play play = trainer_with_worker();
  play.node = [](NodeCounters& node, std::uint64_t seconds) {
    node.cpu_busy = {{0, static_cast<Nanos>(seconds) * kSecond}, {1, 0}, {2, 0}, {3, 0}};
  };
  Play::each_step(4, [&](int t) {
    play.wait(kTrainer, t, t + 55, asleep(WaitKind::timer), in_backward());
    play.wait(kTrainer, t + 55, t + 100, ended_by(kWorker), waiting);
    play.run(kWorker, t, t + 60, in_worker("augment"));
    play.run(kWorker, t + 60, t + 100, in_worker("collate"));
  });
  return play;
}

TEST(Code, AllTheWorkOnALateBatchCounts) {
  const Verdict verdict = only_job(with_slow_worker()).verdict;
  ASSERT_EQ(verdict.code.size(), 2);
  EXPECT_EQ(verdict.code[0].at.function, "augment");
  EXPECT_NEAR(verdict.code[0].share, 0.6, 0.02);
}

TEST(Code, ASlowCallbackIsNamedAndABusyWorkerThatKeepsAheadIsNot) {
  Play play = trainer_with_worker();
  Play::each_step(4, [&](int t) {
    play.wake(kTrainer, t + 1, in_loader());
    play.run(kTrainer, t, t + 50, forward());
    play.run(kTrainer, t + 50, t + 100,
             {own("main"), own("Plots.on_train_batch_end"), {"json/encoder.py", "encode"}});
    play.run(kWorker, t, t + 90, in_worker("augment"));
  });
  const Verdict verdict = only_job(play).verdict;
  ASSERT_EQ(verdict.code.size(), 1);
  EXPECT_EQ(describe(verdict.code[0]),
            "json/encoder.py:1 encode, from train.py:1 Plots.on_train_batch_end");
}

TEST(Code, ACallbackThatSleepsIsNotTakenToPollForABusyWorker) {
  Play play = trainer_with_worker();
  Play::each_step(4, [&](int t) {
    play.wake(kTrainer, t + 1, in_loader());
    play.run(kTrainer, t, t + 5);
    play.wait(kTrainer, t + 5, t + 50, asleep(WaitKind::timer), in_backward());
    play.wait(kTrainer, t + 50, t + 100, asleep(WaitKind::timer, 2),
              {own("main"), own("on_step_end")});
    play.run(kWorker, t, t + 100, in_worker("augment"));
  });
  EXPECT_EQ(only_job(play).verdict.code.at(0).at.function, "on_step_end");
}

TEST(Fixes, TheSmallestChangeIsGivenInTheJobsOwnWords) {
  const Fix plain = only_job(with_slow_worker()).verdict.fixes.at(0);
  EXPECT_EQ(plain.text, "set num_workers from 1 to 2: about 1.8 times as fast");
  EXPECT_NEAR(plain.speedup.value(), 100 / 55.0, 0.01);
  const PythonStack in_trainer{
      own("main"), {"transformers/trainer.py", "Trainer.train"}, next_batch()};
  EXPECT_EQ(only_job(with_slow_worker(in_trainer)).verdict.fixes.at(0).setting,
            "dataloader_num_workers");
}

TEST(Fixes, WorkersAreNotOfferedWhereTheCpusAreFull) {
  Play play = with_slow_worker();
  play.process(kTrainer, 1, "python").cpus = {0};
  play.process(kWorker, kTrainer, "pt_data_worker", true).cpus = {0};
  const Fix fix = only_job(play).verdict.fixes.at(0);
  EXPECT_EQ(
      fix.text,
      "give the job 2 CPUs in place of 1 and set num_workers from 1 to 2: about 1.8 times as fast");

  play.node = [](NodeCounters& node, std::uint64_t seconds) {
    node.cpu_busy[0] = static_cast<Nanos>(seconds) * kSecond;
  };
  const Verdict verdict = only_job(play).verdict;
  EXPECT_FALSE(verdict.fixes.at(0).speedup);
  EXPECT_EQ(verdict.no_help, "more workers will not help");
}

}  // namespace
}  // namespace whystall
