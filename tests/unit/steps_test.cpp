// Counting a trainer's steps, and noticing that they have become slower.
#include <gmock/gmock.h>

#include "stall/report/baseline.h"
#include "support/play.h"

namespace whystall {
namespace {

// Each step of 100 ms sleeps `sleeps` times, and only some batches leave a sign.
Play stepping(int sleeps, const std::function<bool(int)>& is_sighted, int seconds = 8) {
  Play play = trainer_with_worker();
  Play::each_step(seconds, [&](int t) {
    if (is_sighted(t / 100)) play.wake(kTrainer, t + 1, in_loader());
    play.run(kTrainer, t, t + 4);
    for (int i = 0; i < sleeps; ++i)
      play.wait(kTrainer, t + 4 + i * 96 / sleeps, t + 4 + (i + 1) * 96 / sleeps,
                asleep(WaitKind::timer), in_backward());
  });
  return play;
}

double step_of(const Play& play, int seconds = 8) {
  return only_job(play, seconds).whole.steps.value().seconds;
}

TEST(Steps, OneIsFromBatchToBatchHoweverOftenItSleeps) {
  for (const int sleeps : {1, 3})
    EXPECT_NEAR(step_of(stepping(sleeps, [](int) { return true; })), 0.1, 1e-6);
}

TEST(Steps, BatchesThatLeaveNoSignAreCountedByAMarker) {
  const auto sometimes = [](int step) { return step % 7 < 2; };
  for (const int sleeps : {1, 3}) EXPECT_NEAR(step_of(stepping(sleeps, sometimes)), 0.1, 1e-6);
}

// Only the wait for each delivery leaves a sign, and the clock in `sampled` of each three. A step
// sleeps once.
Play delivering(const std::function<int(int)>& batches_at, int sampled = 0) {
  Play play = trainer_with_worker();
  for (int t = 0, delivery = 0; t < 8000; ++delivery) {
    const bool is_sampled = delivery % 3 < sampled;
    play.wait(kTrainer, t, t + (is_sampled ? 59 : 60), asleep(WaitKind::channel), in_loader());
    if (is_sampled) play.run(kTrainer, t + 59, t + 60, in_loader());
    t += 60;
    for (int left = batches_at(t); left > 0; --left, t += 40) {
      play.run(kTrainer, t, t + 1);
      play.wait(kTrainer, t + 1, t + 40, asleep(WaitKind::timer), in_backward());
    }
  }
  return play;
}

TEST(Steps, BatchesThatAlwaysComeTogetherAreNotTakenForOne) {
  EXPECT_NEAR(step_of(delivering([](int) { return 1; })), 0.1, 1e-6);
  for (const int sampled : {0, 2})
    EXPECT_FALSE(only_job(delivering([](int) { return 2; }, sampled), 8).whole.steps) << sampled;
}

TEST(Steps, OneBatchThatComesAloneShowsWhatAStepIs) {
  const Play play = delivering([](int t) { return t < 2800 ? 2 : 1; });
  EXPECT_NEAR(step_of(play), 8.0 / (40 + 52), 0.001);
}

TEST(Steps, ATickWithoutTheTrainersPassesMakesNoLongStep) {
  Play play = stepping(1, [](int) { return true; });
  play.finish_frame = [](Frame& frame, int second) {
    if (second == 4) frame.stacks = Stacks{};
  };
  EXPECT_NEAR(step_of(play), 0.1, 1e-6);
}

TEST(Steps, ALoaderThatIsEnteredTwiceForABatchMakesNoExtraOne) {
  Play play = trainer_with_worker();
  Play::each_step(8, [&](int t) {
    play.wake(kTrainer, t + 1, in_loader());
    play.run(kTrainer, t, t + 1);
    play.run(kTrainer, t + 1, t + 2, t == 3000 ? in_backward() : in_loader());
    play.wake(kTrainer, t + 3, in_loader());
    play.run(kTrainer, t + 2, t + 4);
    play.wait(kTrainer, t + 4, t + 100, asleep(WaitKind::timer), in_backward());
  });
  EXPECT_NEAR(step_of(play), 0.1, 1e-4);
}

TEST(Steps, AreAbsentIfTheyOnlyLaunchKernelsAndAreSampledByChance) {
  Play play = trainer_with_worker();
  Play::each_step(8, [&](int t) {
    play.wait(kTrainer, t, t + 97, asleep(WaitKind::channel), in_loader());
    play.wake(kTrainer, t + 98, in_loader());
    play.run(kTrainer, t + 97, t + 98);
    if (t % 300 == 0) play.run(kTrainer, t + 98, t + 99, in_backward());
  });
  EXPECT_FALSE(only_job(play, 8).whole.steps);
}

TEST(Steps, PollingForTheGpuIsNoMarker) {
  Play play = trainer_with_worker();
  for (int t = 0, step = 0; t < 8000; ++step) {
    play.wake(kTrainer, t + 1, in_loader());
    play.run(kTrainer, t, t + 5);
    t += 5;
    for (int poll = 0; poll < (step % 2 != 0 ? 10 : 19); ++poll, t += 10)
      play.wait(kTrainer, t, t + 10, asleep(WaitKind::timer), in_backward());
  }
  EXPECT_NEAR(step_of(play), 0.15, 0.002);
}

TEST(Steps, AreAbsentWhereNothingTellsThemApart) {
  Play play = lone_trainer();
  Play::each_step(
      4, [&](int t) { play.wait(kTrainer, t, t + 100, asleep(WaitKind::timer), {own("main")}); });
  EXPECT_FALSE(only_job(play).whole.steps);
  EXPECT_FALSE(only_job(starved_by(on_file(WaitKind::read, kLocal))).whole.steps);
}

// It computes for `before` ms in each step, and from the 40th second for `after`.
Play changing_pace(int before, int after, int seconds) {
  Play play = trainer_with_worker();
  for (int t = 0; t < seconds * 1000;) {
    const int length = t < 40'000 ? before : after;
    play.wake(kTrainer, t + 1, in_loader());
    play.run(kTrainer, t, t + 2);
    play.wait(kTrainer, t + 2, t + length, asleep(WaitKind::timer), in_backward());
    t += length;
  }
  return play;
}

TEST(Steps, SlowerOnesAreToldOnceWithThePartThatGrew) {
  const std::vector<Spell> spells = only_job(changing_pace(200, 300, 80), 80).spells;
  ASSERT_EQ(spells.size(), 1);
  EXPECT_EQ(spells[0].cause, "slower_steps");
  EXPECT_EQ(spells[0].subject, "compute");
  EXPECT_THAT(only_job(changing_pace(200, 220, 60), 60).spells, testing::IsEmpty());
}

TEST(Steps, ABaselineComparesThemAlthoughNeitherRunLosesTime) {
  Report report = changing_pace(125, 0, 4).report();
  compare_with_baseline(changing_pace(200, 0, 4).report(), "before", report);
  const Baseline& baseline = report.jobs.at(0).baseline.value();
  EXPECT_TRUE(baseline.is_measured);
  EXPECT_NEAR(baseline.speedup.value(), 1.6, 1e-6);
}

}  // namespace
}  // namespace whystall
