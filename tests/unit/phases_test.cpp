// What a trainer's Python stacks say about its time.
#include <gmock/gmock.h>

#include "support/play.h"

namespace whystall {
namespace {

using testing::Contains;
using testing::HasSubstr;

constexpr double kNear = 0.011;

SharedMeaning read_one(PhaseReader& reader, const PythonStack& stack) {
  Stacks stacks;
  StackBuilder builder(stacks);
  StackSample& sample = stacks.samples.emplace_back();
  for (const Function& function : stack)
    sample.call = builder.add(Call{sample.call, builder.add(function), 1});
  return reader.read(stacks).at(0);
}

Phase phase_of(const PythonStack& stack) {
  PhaseReader reader;
  return read_one(reader, stack)->phase;
}

TEST(Phases, AStackIsKeptOnceAndOnlyWhileItIsUsed) {
  PhaseReader reader;
  SharedMeaning first = read_one(reader, {own("main"), own("step")});
  for (int other = 0; other < 100; ++other) {
    const SharedMeaning beside = read_one(reader, {own("main"), own(std::to_string(other))});
    EXPECT_NE(beside, first);
    EXPECT_EQ(beside->top->caller, first->top->caller);
  }
  EXPECT_EQ(read_one(reader, {own("main"), own("step")}), first);
  const std::weak_ptr<const CodeFrame> top = first->top;
  first.reset();
  EXPECT_TRUE(top.expired());
}

TEST(Phases, TheOutermostPurposeDecides) {
  const Function barrier{"torch/distributed/distributed_c10d.py", "barrier"};
  const Function log{"logging/__init__.py", "Handler.handle"};
  EXPECT_EQ(phase_of({own("main")}), Phase::none);
  EXPECT_EQ(phase_of({next_batch(), log}), Phase::batch);
  EXPECT_EQ(phase_of({next_batch(), module_call()}), Phase::batch);
  EXPECT_EQ(phase_of({own("save_checkpoint"), barrier}), Phase::checkpoint);
  EXPECT_EQ(phase_of({module_call(), own("forward"), barrier}), Phase::ranks);
  EXPECT_EQ(phase_of({module_call(), own("forward"), log}), Phase::logging);
}

TEST(Phases, AModelThatDecodesComputesButATransformLoads) {
  EXPECT_EQ(phase_of({module_call(), own("forward"), decode()}), Phase::compute);
  EXPECT_EQ(phase_of({own("main"), module_call(), decode()}), Phase::loading);
}

TEST(Phases, LookAlikesAreNotTaken) {
  EXPECT_EQ(phase_of({{"/home/job/logging/__init__.py", "handle"}}), Phase::none);
  EXPECT_EQ(phase_of({{"torch/utils/checkpoint.py", "checkpoint"}}), Phase::none);
  EXPECT_EQ(phase_of({{"torch/storage.py", "TypedStorage.__reduce__"}, torch_save()}), Phase::none);
  EXPECT_EQ(phase_of({next_batch(), {"multiprocessing/process.py", "BaseProcess._bootstrap"}}),
            Phase::none);
}

TEST(Phases, AConfigComesBeforeTheTable) {
  Function configured = torch_save();
  configured.configured = Phase::logging;
  EXPECT_EQ(phase_of({configured}), Phase::logging);
}

// It runs in `stack` for 70 ms of every 100.
JobReport running_in(const PythonStack& stack, bool collects_garbage = false) {
  Play play = lone_trainer();
  Play::each_step(4, [&](int t) {
    play.run(kTrainer, t, t + 70, stack, collects_garbage);
    play.run(kTrainer, t + 70, t + 100, forward());
  });
  return only_job(play);
}

TEST(Phases, ALongPreemptionCountsWhereItStrikes) {
  Play play = lone_trainer();
  Play::each_step(4, [&](int t) {
    play.run(kTrainer, t, t + 20, {own("main"), next_batch()});
    play.run(kTrainer, t + 20, t + 25, forward());
    play.preempt(kTrainer, t + 25, t + 100, forward());
  });
  EXPECT_NEAR(only_job(play).whole.stall_ratio, 0.2, kNear);
}

TEST(Phases, TheTrainersOwnRunningCountsWhereItRuns) {
  const JobReport loading = running_in({own("main"), next_batch()});
  EXPECT_NEAR(loading.whole.stall_ratio, 0.7, kNear);
  EXPECT_NEAR(total_of(loading.whole.time), 1, 1e-9);
  EXPECT_EQ(loading.verdict.reason(), "cpu_bound");
  EXPECT_THAT(loading.verdict.causes.at(0).advice, Contains(HasSubstr("num_workers from 0")));
  EXPECT_NEAR(running_in({own("main"), torch_save()}).whole.checkpoint_ratio, 0.7, kNear);
  EXPECT_EQ(running_in({own("main")}, true).verdict.reason(), "garbage_collection");
  const JobReport in_own_code = running_in({own("main"), own("step")});
  EXPECT_EQ(in_own_code.whole.loss_ratio, 0);
  EXPECT_TRUE(in_own_code.verdict.undecided);
}

TEST(HomeMadeLoaders, AGeneratorThatTheLoopKeepsResumingIsOne) {
  EXPECT_NEAR(running_in({own("main"), own("batches", true)}).whole.stall_ratio, 0.7, kNear);
}

TEST(HomeMadeLoaders, AGeneratorThatHoldsTheWholeLoopIsNone) {
  Play play = lone_trainer();
  Play::each_step(4, [&](int t) {
    play.run(kTrainer, t, t + 50, {own("main"), own("epochs", true), own("step")});
    play.wait(kTrainer, t + 50, t + 100, asleep(WaitKind::timer),
              {own("main"), own("epochs", true)});
  });
  EXPECT_EQ(only_job(play).whole.stall_ratio, 0);
}

TEST(HomeMadeLoaders, AContextManagerIsNone) {
  const Function leave{"contextlib.py", "_GeneratorContextManager.__exit__"};
  EXPECT_EQ(running_in({own("main"), leave, own("timed", true)}).whole.stall_ratio, 0);
}

TEST(HomeMadeLoaders, AFunctionThatReadsIsOneWithAllItsWork) {
  Play play = lone_trainer();
  Play::each_step(4, [&](int t) {
    play.wait(kTrainer, t, t + 10, on_file(WaitKind::read, kLocal), {own("main"), own("fetch")});
    play.run(kTrainer, t + 10, t + 70, {own("main"), own("fetch"), own("augment")});
    play.run(kTrainer, t + 70, t + 100, forward());
  });
  EXPECT_NEAR(only_job(play).whole.stall_ratio, 0.7, kNear);
}

TEST(HomeMadeLoaders, AFunctionThatOnceFaultsIsNone) {
  const PythonStack accuracy{own("main"), own("accuracy")};
  Play play = lone_trainer();
  Play::each_step(4, [&](int t) {
    if (t == 0) play.wait(kTrainer, 0, 5, on_file(WaitKind::fault, kLocal), accuracy);
    play.run(kTrainer, t == 0 ? 5 : t, t + 70, accuracy);
    play.run(kTrainer, t + 70, t + 100, forward());
  });
  EXPECT_NEAR(only_job(play).whole.stall_ratio, 0, kNear);
}

TEST(HomeMadeLoaders, AFunctionThatKeepsFaultingIsOneOnlyIfThatIsOnAFile) {
  for (const DeviceId filesystem : {kLocal, DeviceId{0}}) {
    const PythonStack stack{own("main"), own("helper")};
    Play play = lone_trainer();
    Play::each_step(4, [&](int t) {
      play.wait(kTrainer, t, t + 1, on_file(WaitKind::fault, filesystem), stack);
      play.run(kTrainer, t + 1, t + 70, stack);
      play.run(kTrainer, t + 70, t + 100, forward());
    });
    EXPECT_NEAR(only_job(play).whole.stall_ratio, filesystem != 0 ? 0.7 : 0, 0.02);
    play.finish_frame = [](Frame& frame, int) {
      for (Slice& slice : frame.slices) {
        for (Wait& wait : slice.waits) wait.place.reset();
      }
    };
    EXPECT_NEAR(only_job(play).whole.stall_ratio, filesystem != 0 ? 0.7 : 0, 0.02);
  }
}

TEST(HomeMadeLoaders, AThreadThatLogsAsItLoadsStillLoads) {
  const Function log{"logging/__init__.py", "Handler.handle"};
  Play play = lone_trainer();
  play.thread(101, kTrainer, "python");
  Play::each_step(4, [&](int t) {
    play.wait(kTrainer, t, t + 60, ended_by(101), {own("main")});
    play.run(kTrainer, t + 60, t + 100, forward());
    play.wait(101, t, t + 99, on_file(WaitKind::read, kLocal), {own("prefetch")});
    if (t % 1000 == 900) play.run(101, t + 99, t + 100, {own("prefetch"), log});
  });
  EXPECT_NEAR(only_job(play).whole.stall_ratio, 0.6, kNear);
}

TEST(Phases, AWaitInACompiledStepIsInputOnlyAsFarAsItLeadsToReading) {
  Play play = lone_trainer();
  play.thread(101, kTrainer, "python");
  Play::each_step(4, [&](int t) {
    play.run(kTrainer, t, t + 1, forward());
    play.wait(kTrainer, t + 1, t + 100, ended_by(101), forward());
    play.wait(101, t, t + 61, on_file(WaitKind::read, kLocal));
    play.run(101, t + 61, t + 100);
  });
  EXPECT_NEAR(only_job(play).whole.stall_ratio, 0.6, kNear);
}

// Each step is preceded by 60 ms of sleep, in so many pieces, while a thread reads.
JobReport sleeping_in(int pieces) {
  Play play = lone_trainer();
  play.thread(101, kTrainer, "python");
  Play::each_step(4, [&](int t) {
    for (int ms = 0; ms < 60; ms += 60 / pieces)
      play.wait(kTrainer, t + ms, t + ms + 60 / pieces, asleep(WaitKind::timer), {own("main")});
    play.run(kTrainer, t + 60, t + 100, forward());
    play.wait(101, t, t + 100, on_file(WaitKind::read, kLocal));
  });
  return only_job(play);
}

TEST(Phases, ALoopThatPollsWaitsAndOneThatSleepsOnceSteps) {
  EXPECT_NEAR(sleeping_in(6).whole.stall_ratio, 0.6, kNear);
  EXPECT_TRUE(sleeping_in(1).verdict.healthy);
}

// The step waits for a line of threads, of which the last does nothing but run.
double stall_behind(Tid threads) {
  Play play = lone_trainer();
  for (Tid tid = kTrainer + 1; tid <= kTrainer + threads; ++tid)
    play.thread(tid, kTrainer, "python");
  Play::each_step(4, [&](int t) {
    play.run(kTrainer, t, t + 20, forward());
    play.wait(kTrainer, t + 20, t + 100, ended_by(kTrainer + 1), forward());
    for (Tid tid = kTrainer + 1; tid < kTrainer + threads; ++tid)
      play.wait(tid, t, t + 100, ended_by(tid + 1));
    play.run(kTrainer + threads, t, t + 100);
  });
  return only_job(play).whole.stall_ratio;
}

TEST(Phases, ACompiledStepsPoolsComputeAndAPipelineBehindThemLoads) {
  EXPECT_EQ(stall_behind(2), 0);
  EXPECT_NEAR(stall_behind(4), 0.8, kNear);
}

TEST(Phases, TheTrainerIsTheThreadThatTakesBatchesAndSteps) {
  Play play = lone_trainer();
  play.thread(101, kTrainer, "python");
  Play::each_step(4, [&](int t) {
    play.run(kTrainer, t, t + 100, {own("serve")});
    play.run(101, t, t + 70, {own("loop"), next_batch()});
    play.run(101, t + 70, t + 100, forward());
  });
  EXPECT_NEAR(only_job(play).whole.stall_ratio, 0.7, kNear);
}

TEST(Phases, StartUpIsLeftOutHoweverLongItTakes) {
  constexpr int kStartUp = 20'000;  // longer than the hindsight
  Play play = lone_trainer();
  play.finish_frame = [](Frame& frame, int second) { frame.threads[0].exec_count = second > 0; };
  play.run(kTrainer, 0, kStartUp);
  Play::each_step(4, [&](int t) {
    play.run(kTrainer, kStartUp + t, kStartUp + t + 70, {own("main"), next_batch()});
    play.run(kTrainer, kStartUp + t + 70, kStartUp + t + 100, forward());
  });
  const JobReport job = only_job(play, 24);
  EXPECT_NEAR(job.whole.stall_ratio, 0.7, kNear);
  EXPECT_NEAR(job.startup_seconds.value_or(0), 20.07, kNear);
  EXPECT_THAT(job.verdict.notes, Contains(HasSubstr("start-up is left out")));
}

}  // namespace
}  // namespace whystall
