// From waits to GPU time lost.
#include <gmock/gmock.h>

#include "collect/gpu/activity.h"
#include "stall/gpu/copies.h"
#include "stall/gpu/doubts.h"
#include "support/play.h"

namespace whystall {
namespace {

using testing::HasSubstr;

constexpr std::uint64_t kGigabyte = 1'000'000'000;

struct ScriptedGpu {
  double busy = 0;
  std::map<Pid, std::uint64_t> users{{kTrainer, kGigabyte}};
};

// `calls` are those of each second.
Play on_gpus(Play play, const std::vector<ScriptedGpu>& gpus,
             const std::map<Tid, CudaCounters>& calls = {}) {
  play.finish_frame = [=](Frame& frame, int second) {
    for (GpuIndex index = 0; index < gpus.size(); ++index) {
      frame.node.gpu.devices[index] = {.processes = gpus[index].users, .link = {4, 16}};
      if (gpus[index].busy >= 0)
        frame.gpu_activity[index] = {{frame.time - kSecond, frame.time, gpus[index].busy}};
    }
    for (const auto& [tid, each_second] : calls) {
      frame.node.gpu.probes[kTrainer] = {{"libcudart.so.12"}, true, true};
      CudaCounters& total = frame.node.gpu.calls[tid];
      for (int i = 0; i < second; ++i) total += each_second;
      total.pid = kTrainer;
    }
  };
  return play;
}

Play starved_by_disk() { return starved_by(on_file(WaitKind::read, kLocal)); }

std::string blind_spots_of(const Report& report) {
  std::string text;
  for (const BlindSpot& spot : report.blind_spots) text += spot.why + "\n";
  return text;
}

TEST(GpuLoss, IsTheStallThatGoesWithIdleTime) {
  for (const auto& [busy, lost] : {std::pair{0.98, 0.02}, {0.7, 0.3}, {0.1, 0.6}}) {
    const JobReport job = on_gpus(starved_by_disk(), {{busy}}).report().jobs.at(0);
    EXPECT_NEAR(job.whole.stall_ratio, 0.6, 1e-6);
    EXPECT_NEAR(job.whole.loss_ratio, lost, 1e-6);
    EXPECT_NEAR(job.gpus.lost.at(Hop::endpoint), 4 * lost, 1e-6);
    EXPECT_NEAR(job.gpus.idle_otherwise, 4 * (1 - busy - lost), 1e-6);
    EXPECT_EQ(job.verdict.healthy, lost < 0.1);
    EXPECT_FALSE(job.hops.contains(Hop::gpu_transfer));
  }
}

TEST(GpuLoss, StaysAnUpperBoundWhereActivityIsNotTheJobs) {
  const ScriptedGpu shared{1, {{kTrainer, kGigabyte}, {999, kGigabyte}}};
  const ScriptedGpu anothers{1, {{999, kGigabyte}}};
  for (const auto& [gpu, why] :
       {std::pair{shared, "shares its GPU"}, {anothers, "on no GPU"}, {{-1}, "did not report"}}) {
    const Report report = on_gpus(starved_by_disk(), {gpu}).report();
    EXPECT_EQ(report.jobs.at(0).verdict.reason(), "slow_device");
    EXPECT_EQ(report.jobs.at(0).gpus.measured, 0);
    EXPECT_THAT(blind_spots_of(report), HasSubstr(why));
  }
}

TEST(GpuLoss, CoversTheGpusThatWaitForTheStarvedRank) {
  constexpr Pid kOther = 300;
  for (const bool in_lockstep : {true, false}) {
    Play play = starved_by_disk();
    play.process(kOther, 1, "python");
    Play::each_step(4, [&](int t) { play.run(kOther, t, t + 100); });
    for (const Pid pid : {kTrainer, kOther}) {
      ProcessFacts& facts = play.process(pid, 1, "python");
      facts.holds_gpu = true;
      facts.environment = {{"SLURM_JOB_ID", "7"}};
      if (in_lockstep) facts.environment["RANK"] = pid == kTrainer ? "0" : "1";
    }
    // The other rank also has a stray context on the first GPU.
    const std::vector<ScriptedGpu> gpus{{0.4, {{kTrainer, 40 * kGigabyte}, {kOther, kGigabyte}}},
                                        {0.5, {{kOther, 40 * kGigabyte}}}};
    const JobReport job = on_gpus(play, gpus).report().jobs.at(0);
    ASSERT_EQ(job.ranks.size(), 2U);
    EXPECT_THAT(job.ranks[1].gpus, testing::ElementsAre(1));
    EXPECT_NEAR(job.gpus.measured, 8, 1e-6);
    EXPECT_NEAR(job.gpus.all_lost(), in_lockstep ? 4.8 : 2.4, 1e-6);
    EXPECT_NEAR(job.gpus.idle_otherwise, in_lockstep ? 0 : 2, 1e-6);
  }
}

// A second of blocking copies from pinned memory, on the default stream.
CudaCounters copies_of(std::uint64_t bytes, int ms_in_them, int ms_in_other_syncs = 0) {
  return {.copies = {{{10, bytes}}},
          .serial_bytes = bytes,
          .awaited_bytes = bytes,
          .copying = ms_in_them * kMillisecond,
          .syncing = ms_in_other_syncs * kMillisecond};
}

TEST(GpuLoss, ALoaderThreadThatSpinsInACopyIsNotPreprocessing) {
  constexpr Tid kPrefetcher = 101;
  Play play;
  play.process(kTrainer, 1, "python");
  play.thread(kPrefetcher, kTrainer, "[DALI][TP0]");
  Play::each_step(4, [&](int t) {
    play.run(kTrainer, t, t + 40);
    play.wait(kTrainer, t + 40, t + 100, ended_by(kPrefetcher));
    play.run(kPrefetcher, t, t + 100);
  });
  const Report report =
      on_gpus(play, {{0.4}}, {{kPrefetcher, copies_of(5 * kGigabyte, 900)}}).report();
  EXPECT_EQ(report.jobs.at(0).verdict.reason(), "slow_copy");
  // One that spins for its own kernels has copied next to nothing.
  const Report decoding =
      on_gpus(play, {{0.4}}, {{kPrefetcher, copies_of(kGigabyte / 100, 5, 900)}}).report();
  EXPECT_NE(decoding.jobs.at(0).verdict.reason(), "slow_copy");
}

Play with_probes_complete_at(int second_of_play) {
  Play play = on_gpus(starved_by_disk(), {{0.4}}, {{kTrainer, copies_of(1000, 1)}});
  play.finish_frame = [=, finish = play.finish_frame](Frame& frame, int second) {
    finish(frame, second);
    frame.node.gpu.probes[kTrainer].all_timed_since =
        frame.time - std::max(second - second_of_play, 0) * kSecond;
  };
  return play;
}

TEST(GpuDoubts, CopiesAreNotRuledOutWhileCallsWentUntimed) {
  const Report whole = with_probes_complete_at(0).report();
  EXPECT_THAT(whole.jobs.at(0).verdict.ruled_out, testing::Contains("copies to the GPU"));
  EXPECT_THAT(blind_spots_of(whole), testing::Not(HasSubstr("timed for only")));

  const Report half = with_probes_complete_at(2).report();
  EXPECT_THAT(half.jobs.at(0).verdict.ruled_out,
              testing::Not(testing::Contains("copies to the GPU")));
  EXPECT_THAT(blind_spots_of(half), HasSubstr("timed for only 50%"));
}

TEST(GpuDoubts, IdleTimeForOtherReasonsMakesTheLossAnUpperBound) {
  const auto notes_at = [](double busy) {
    Play play;
    play.process(kTrainer, 1, "python");
    Play::each_step(4, [&](int t) {
      play.run(kTrainer, t, t + 70);
      play.wait(kTrainer, t + 70, t + 100, on_file(WaitKind::read, kLocal));
    });
    return on_gpus(play, {{busy}}).report().jobs.at(0).verdict.notes;
  };
  const auto says_so = testing::Contains(HasSubstr("upper bound"));
  EXPECT_THAT(notes_at(0.4), says_so);
  EXPECT_THAT(notes_at(0.7), testing::Not(says_so));  // idle only for as long as the stall
  EXPECT_THAT(notes_at(0.1), testing::Not(says_so));  // too little work to hide the stall
}

TEST(GpuDoubts, RunningInALoggerMayBeAWaitForAGpuWhoseActivityIsNotKnown) {
  RankPeriod rank;
  rank.ledger.observed = rank.ledger.ran = 10;
  rank.ledger.overhead[{State::cpu}] = rank.losses[{Reason::blocking_call}] = 7;
  EXPECT_FALSE(may_only_await_gpu(rank, 0.1));  // it has none
  rank.gpu.has_context = true;
  EXPECT_TRUE(may_only_await_gpu(rank, 0.1));
  rank.gpu.calls.syncing = 2 * kSecond;
  EXPECT_FALSE(may_only_await_gpu(rank, 0.1));
  rank.gpu.calls.syncing = 7 * kSecond;
  EXPECT_TRUE(may_only_await_gpu(rank, 0.1));
  rank.gpu.measured = 10;
  EXPECT_FALSE(may_only_await_gpu(rank, 0.1));
}

TEST(GpuDoubts, ActivityThatComesLateIsABlindSpot) {
  for (const bool lags : {false, true}) {
    Play play = on_gpus(starved_by_disk(), {{0.4}});
    play.finish_frame = [=, finish = play.finish_frame](Frame& frame, int second) {
      finish(frame, second);
      frame.gpu_activity[0][0].lags = lags;
    };
    EXPECT_EQ(blind_spots_of(play.report()).find("reports late") != std::string::npos, lags);
  }
}

double copy_seconds(const CudaCounters& calls, double busy, double stalled = 0,
                    PcieLink link = {4, 16}) {
  return estimate_copy_time({calls, link, busy, 1 - busy, stalled}).seconds;
}

TEST(CopyTime, ASyncThatWaitsForKernelsIsNone) {
  EXPECT_LT(copy_seconds(copies_of(kGigabyte / 10, 950), 0.99), 0.01);
  EXPECT_LT(copy_seconds(copies_of(kGigabyte / 10, 500), 0.5), 0.01);  // idle in Python
}

TEST(CopyTime, NorIsAWaitThatALateSampleLeavesUnexplained) {
  EXPECT_LT(copy_seconds(copies_of(100'000, 1000), 0.3), 0.01);
}

TEST(CopyTime, IsTheWaitingThatKernelsCannotExplain) {
  EXPECT_NEAR(copy_seconds(copies_of(kGigabyte, 600, 350), 0.4), 0.55, 0.01);
}

TEST(CopyTime, ManyTinyCopiesAreSlowToo) {
  CudaCounters calls = copies_of(200'000, 600);
  calls.copies[0].count = 50'000;
  EXPECT_NEAR(copy_seconds(calls, 0.1), 0.5, 0.01);
}

TEST(CopyTime, OnADrainedGpuIsTheWholeCallUnlessAStallTookTheIdleTime) {
  CudaCounters calls = copies_of(2 * kGigabyte, 450, 50);
  calls.copying_drained = calls.copying;
  EXPECT_LT(copy_seconds(calls, 0.5, 0.5), 0.07);
  calls.staged_bytes = 2 * kGigabyte;
  EXPECT_NEAR(copy_seconds(calls, 0.5), 0.45, 0.01);
}

TEST(CopyTime, IsNotTheWaitForAnOptimizerLaunchedSinceTheLastSync) {
  CudaCounters calls = copies_of(kGigabyte * 4 / 10, 300, 300);
  calls.copying_drained = calls.copying;
  EXPECT_LT(copy_seconds(calls, 0.6), 0.06);
}

TEST(CopyTime, IsAtLeastTheLinksEvenIfTheDriverCallsThatBusy) {
  EXPECT_NEAR(copy_seconds(copies_of(2 * kGigabyte, 600, 400), 1, 0, {3, 4}), 0.51, 0.01);
}

TEST(CopyTime, BesideTheKernelsIsNone) {
  const CudaCounters calls{
      .copies = {{{10, 20 * kGigabyte}}}, .copying = kMillisecond, .syncing = 700 * kMillisecond};
  EXPECT_NEAR(copy_seconds(calls, 0.7), 0.001, 1e-9);  // the calls that queue them
}

TEST(CopyTime, OfResultsToTheHostIsNotInput) {
  CudaCounters calls = copies_of(kGigabyte / 100, 5, 900);
  calls.copies[1] = {10, 9 * kGigabyte};
  EXPECT_LT(copy_seconds(calls, 0.05), 0.01);
}

constexpr ActivityLog::Clocks kClocks{1000 * kSecond, 5000 * kSecond, 1'800'000'000 * kSecond};

NvmlSample sample_at(Nanos clock, int ms_ago, double busy) {
  return {static_cast<std::uint64_t>(clock - ms_ago * kMillisecond) / 1000, busy};
}

TEST(Activity, IsPutOnOurClockFromAnyOfTheDrivers) {
  for (const Nanos clock : {kClocks.monotonic, kClocks.boot, kClocks.wall}) {
    ActivityLog log;
    log.add(std::array{sample_at(clock, 450, 1), sample_at(clock, 250, 0.5),
                       sample_at(clock, 50, 0.25)},
            kClocks, [] { return std::optional(0.0); });
    ASSERT_EQ(log.recent().size(), 3U);
    EXPECT_EQ(log.recent()[0].start, kClocks.monotonic - 650 * kMillisecond);
    EXPECT_EQ(log.recent()[2].end, kClocks.monotonic - 50 * kMillisecond);
    EXPECT_EQ(log.recent()[2].busy, 0.25);
  }
}

TEST(Activity, OneEarlySampleDoesNotMakeGapsOfTheLaterOnes) {
  std::vector<NvmlSample> samples{sample_at(kClocks.wall, 4100, 1)};
  for (int ms_ago = 4000; ms_ago >= 0; ms_ago -= 1000)
    samples.push_back(sample_at(kClocks.wall, ms_ago, 1));
  ActivityLog log;
  log.add(samples, kClocks, [] { return std::nullopt; });
  EXPECT_THAT(log.recent(), testing::Each(testing::Field(&BusySample::busy, 1)));
}

TEST(Activity, ABusySampleDoesNotCoverTheTimeThatTheBufferWasDry) {
  ActivityLog log;
  const Nanos wall = kClocks.wall;
  log.add(std::array{sample_at(wall, 1200, 1), sample_at(wall, 1000, 1), sample_at(wall, 0, 1)},
          kClocks, [] { return std::nullopt; });
  ASSERT_EQ(log.recent().size(), 4U);
  EXPECT_EQ(log.recent()[2].busy, 0);
  EXPECT_EQ(log.recent()[2].end - log.recent()[2].start, 800 * kMillisecond);
}

}  // namespace
}  // namespace whystall
