#include "daemon/ceiling.h"

#include <gmock/gmock.h>

#include "collect/block/disk_totals.h"
#include "stall/report/reporting.h"
#include "stall/stand_ins.h"
#include "support/play.h"

namespace whystall {
namespace {

// A node whose hooks cost what it is told, in cores, in the ticks in which they are attached.
class Loaded {
 public:
  explicit Loaded(double cores, std::uint32_t seed = 1) : ceiling({cores}, seed) {
    ceiling.end_tick(spent_);
  }

  // Returns the cores that were used.
  double run(int ticks) {
    const Nanos start = spent_.time;
    double used = 0;
    const auto spend = [&](Nanos& account, double seconds) {
      account += static_cast<Nanos>(seconds * kSecond);
      used += seconds;
    };
    for (; ticks > 0; --ticks) {
      rests = ceiling.begin_tick(waits);
      spent_.programs.by_cpu.resize(1 + other_cpus.size());
      const std::uint32_t seconds = ceiling.plan().tick_factor;
      for (const Detail detail : kDetails) {
        for (std::size_t cpu = 0; cpu <= other_cpus.size() && !rests.resting[detail]; ++cpu)
          spend(spent_.programs.by_cpu[cpu][detail],
                (cpu > 0 ? other_cpus[cpu - 1] : hooks)[detail] * seconds);
      }
      spend(spent_.sampling, sampling);
      spend(spent_.other, other * seconds);
      spent_.time += seconds * kSecond;
      ceiling.end_tick(spent_);
    }
    return used / to_seconds(spent_.time - start);
  }

  const auto& one_in() const { return ceiling.plan().one_in.values; }

  Ceiling ceiling;
  ByDetail<double> hooks;
  std::vector<ByDetail<double>> other_cpus;
  double sampling = 0.002;
  double other = 0;
  bool waits = true;
  HookPlan rests;

 private:
  Spending spent_{.time = kSecond};
};

TEST(Ceiling, HoldsAThirdOfAnyLoad) {
  for (std::uint32_t seed = 1; seed <= 200; ++seed) {
    std::mt19937 random(seed);
    const auto draw = [&] {
      return std::pow(10, std::uniform_real_distribution(-3.0, -1.0)(random));
    };
    ByDetail<double> hooks;
    const double sampling = draw() / 10;
    double total = sampling;
    for (const Detail detail : kDetails) total += hooks[detail] = draw();
    Loaded node(total / 3, seed);
    node.hooks = hooks;
    node.sampling = sampling;
    node.run(10);
    EXPECT_LE(node.run(160), total / 3) << seed;
  }
}

TEST(Ceiling, ShedsInItsOrderAndOnlyWhatCosts) {
  Loaded node(0.05);
  node.hooks = {{0.03, 0.001, 0.001, 0.02, 0.01}};
  node.run(20);
  EXPECT_THAT(node.one_in(), testing::ElementsAre(4, 1, 1, 1, 1));

  node.hooks[Detail::disks] = 0.02;
  node.run(40);
  EXPECT_THAT(node.one_in(), testing::ElementsAre(8, 1, 4, 1, 1));
}

TEST(Ceiling, RestoresEverythingOnceTheLoadHasGone) {
  Loaded node(0.02);
  node.hooks = {{0.03, 0.02, 0.02, 0.05, 0.04}};
  node.run(30);
  ASSERT_GT(node.ceiling.plan().one_in[Detail::scheduler], 1U);
  node.hooks = {};
  node.run(10);
  EXPECT_EQ(node.ceiling.plan(), Ceiling::Plan{});
  EXPECT_FALSE(node.ceiling.shedding(kSecond));
}

TEST(Ceiling, OneCostlyTickShedsNothing) {
  Loaded node(0.05);
  node.run(5);
  node.sampling = 0.15;
  node.run(1);
  EXPECT_FALSE(node.ceiling.shedding(kSecond));
}

TEST(Ceiling, ScrapersCannotMakeItShed) {
  Loaded node(0.05);
  node.hooks[Detail::scheduler] = 0.01;
  node.other = 1;
  node.run(30);
  EXPECT_FALSE(node.ceiling.shedding(kSecond));
}

TEST(Ceiling, ByDefaultANeighboursThreadsTakeNothingFromOtherJobs) {
  Loaded node(0.02);
  node.hooks = {{0.001, 0.001, 0.003, 0.003, 0.3}};
  node.sampling = 0.1;
  node.run(20);
  ASSERT_TRUE(node.ceiling.shedding(kSecond));
  node.ceiling.set_limit(CpuLimit::by_default(2));
  node.run(10);
  EXPECT_FALSE(node.ceiling.shedding(kSecond));

  node.hooks[Detail::connections] = 0.05;
  node.run(20);
  EXPECT_GT(node.ceiling.plan().one_in[Detail::connections], 1U);
  EXPECT_EQ(node.ceiling.plan().one_in[Detail::scheduler], 1U);
}

TEST(Ceiling, ByDefaultOneBusyThreadPaysNoMoreOnALargeNode) {
  Loaded node(1);
  node.ceiling.set_limit(CpuLimit::by_default(256));
  node.hooks[Detail::connections] = 0.03;
  node.other_cpus.assign(8, {{0, 0, 0.03, 0, 0}});
  node.run(20);
  EXPECT_FALSE(node.ceiling.shedding(kSecond));

  node.hooks = {{0.03, 0.02, 0, 0.1, 0}};
  node.run(10);
  EXPECT_LE(node.run(160) - node.sampling - 8 * 0.03, 0.05);
  EXPECT_EQ(node.ceiling.plan().one_in[Detail::disks], 1U);
  EXPECT_EQ(node.ceiling.shedding(kSecond).value().of_one_cpu, 0.05);
}

TEST(Ceiling, ACostlyLoopGetsLongerTicksAndWhatCannotBeHeldIsSaid) {
  Loaded node(0.02);
  node.sampling = 0.03;
  node.run(20);
  EXPECT_EQ(node.ceiling.plan().tick_factor, 2U);
  EXPECT_FALSE(node.ceiling.shedding(kSecond).value().is_over);
  node.sampling = 0.3;
  node.run(20);
  EXPECT_TRUE(node.ceiling.shedding(kSecond).value().is_over);
}

TEST(Ceiling, BusyStagesRestUntilSomethingWaitsAndTheirWeightsAddUp) {
  Loaded node(1);
  node.hooks[Detail::stages] = 0.01;
  node.waits = false;
  constexpr int kTicks = 4000;
  std::array<std::uint32_t, 2> weights{};  // of the even ticks and the odd
  for (std::size_t tick = 0; tick < kTicks; ++tick) {
    node.run(1);
    if (!node.rests.resting[Detail::stages]) weights.at(tick % 2) += node.rests.stage_weight;
    ASSERT_FALSE(node.ceiling.shedding(kSecond));
  }
  EXPECT_NEAR(weights[0] + weights[1], kTicks, 0.02 * kTicks);
  EXPECT_NEAR(weights[0], weights[1], 0.15 * kTicks);

  node.waits = true;
  for (int tick = 0; tick < 8; ++tick) {
    node.run(1);
    EXPECT_FALSE(node.rests.resting[Detail::stages]);
    EXPECT_EQ(node.rests.stage_weight, 1U);
  }
}

TEST(Ceiling, NoHookIsAttachedWithoutThoseThatItNeeds) {
  Loaded node(0.02);
  node.hooks[Detail::connections] = 0.05;
  for (int tick = 0; tick < 100; ++tick) {
    node.waits = tick % 7 != 0;
    node.run(1);
    EXPECT_GE(node.rests.resting[Detail::bursts], node.rests.resting[Detail::connections]);
    EXPECT_GE(node.rests.resting[Detail::stages], node.rests.resting[Detail::bursts]);
  }
}

TEST(Ceiling, ACommandGetsAWholeWatchedTickButCannotKeepThemComing) {
  Loaded node(0.02);
  node.hooks[Detail::scheduler] = 0.1;
  node.run(30);
  node.ceiling.begin_tick(true);
  node.ceiling.watch_soon();
  for (int tick = 0; tick < 2; ++tick) {
    node.run(1);
    EXPECT_FALSE(node.rests.resting[Detail::scheduler]);
  }
  int watched = 0;
  for (int tick = 0; tick < 160; ++tick) {
    node.ceiling.watch_soon();
    node.run(1);
    watched += node.rests.resting[Detail::scheduler] ? 0 : 1;
  }
  EXPECT_LT(watched, 160 / 4);
}

// Only every fourth tick is watched. The others have no records.
void rest_the_scheduler(Frame& frame, int second) {
  const bool rests = second % 4 != 1;
  frame.node.shedding = {.ceiling = 0.02, .rested = {{0, 0, 0, 0, rests ? kSecond : 0}}};
  if (!rests) return;
  frame.slices.clear();
  frame.unfinished.clear();
}

TEST(StandIns, AWatchedTickStandsForTheRestsAfterIt) {
  Play play = starved_by(on_file(WaitKind::read, kLocal, 8));
  const JobReport whole = play.report().jobs.at(0);
  play.finish_frame = rest_the_scheduler;
  const Report report = play.report();
  const JobReport& job = report.jobs.at(0);
  EXPECT_NEAR(job.observed_seconds, whole.observed_seconds, 0.01);
  EXPECT_NEAR(job.whole.stall_ratio, whole.whole.stall_ratio, 0.001);
  EXPECT_EQ(job.verdict.reason(), whole.verdict.reason());
  EXPECT_NE(job.verdict.confidence, Confidence::high);
  EXPECT_THAT(report.blind_spots.at(0).why, testing::HasSubstr("ceiling of 2% of a core"));
}

TEST(StandIns, AWindowOfRestsAloneHasLowConfidence) {
  Play play = starved_by(on_file(WaitKind::read, kLocal, 8));
  play.finish_frame = rest_the_scheduler;
  Analyzer analyzer(0);
  Period rests;
  for (int second = 0; second <= 4; ++second) {
    for (const Period& tick : analyzer.add(play.frame(second))) {
      if (second > 1) rests.append(tick);
    }
  }
  EXPECT_EQ(make_report(rests, kDefaultThreshold).jobs.at(0).verdict.confidence, Confidence::low);
}

TEST(StandIns, ACheckpointThatStandsForRestsHasLowConfidence) {
  Play play = lone_trainer();
  Play::each_step(4, [&](int t) {
    play.wait(kTrainer, t, t + 60, on_file(WaitKind::sync, kLocal));
    play.run(kTrainer, t + 60, t + 100);
  });
  ASSERT_NE(only_job(play).verdict.confidence, Confidence::low);
  play.finish_frame = rest_the_scheduler;
  const Verdict verdict = only_job(play).verdict;
  EXPECT_EQ(verdict.cause(), "checkpoint");
  EXPECT_EQ(verdict.confidence, Confidence::low);
}

// Each watched tick finds the trainer in one long wait, and its steps end within the rests.
TEST(StandIns, ATrainerThatMovesOnlyWithinRestsDoesNotHang) {
  const auto hangs = [](bool moves) {
    Play play = trainer_with_worker();
    play.wait(kWorker, 0, 100'000, asleep(WaitKind::channel, 4), in_worker("lock"));
    for (int t = -1500; t < 20'000; t += moves ? 4000 : 100'000) {
      play.wait(kTrainer, t, t + (moves ? 3990 : 100'000), asleep(WaitKind::channel, 2),
                in_loader());
    }
    play.finish_frame = [&](Frame& frame, int second) {
      const auto stayed = frame.unfinished;
      rest_the_scheduler(frame, second);
      if (!moves) frame.unfinished = stayed;
      for (Slice& slice : frame.unfinished) {
        if (moves) slice.start = frame.time - kSecond;
      }
    };
    return only_job(play, 17).verdict.hang.has_value();
  };
  EXPECT_TRUE(hangs(false));
  EXPECT_FALSE(hangs(true));
}

Period tick_that_rests(std::optional<Detail> detail, double seconds = 1) {
  Period tick{.seconds = seconds, .node = {.shedding = Shedding{}}};
  if (detail) tick.node.shedding->rested[*detail] = static_cast<Nanos>(seconds * kSecond);
  return tick;
}

TEST(StandIns, TicksThatCommandsCutUpCountOnceAndTheirStepsKeepThePace) {
  const Play play = starved_by(on_file(WaitKind::read, kLocal, 8));
  Tracker tracker;
  for (int second = 0; second <= 2; ++second) tracker.add(play.frame(second));
  const std::string id = tracker.jobs().at(0).identity.id;
  StandIns stand_ins;
  Period total;
  Nanos now = Play::kOrigin;
  const auto add = [&](Period tick, double stalled = 0) {
    tick.span.start = now;
    tick.span.end = now += static_cast<Nanos>(tick.seconds * kSecond);
    if (!tick.node.rested(Detail::scheduler)) {
      Ledger& ledger = tick.jobs[id].ranks[kTrainer].ledger;
      ledger.observed = tick.seconds;
      ledger.stall[{}] = stalled;
      ledger.steps = stalled > 0 ? StepTimes{1, 0.4} : StepTimes{};
    }
    if (const auto filled = stand_ins.fill_jobs(tick, tracker)) total.append(*filled);
  };
  for (int round = 0; round < 20; ++round) {
    add(tick_that_rests({}, 0.9), 0.5);
    add(tick_that_rests({}, 0.1));
    for (const double seconds : {0.1, 0.9, 1.0, 0.4, 0.3, 0.3})
      add(tick_that_rests(Detail::scheduler, seconds));
  }
  const Ledger& ledger = total.jobs.at(id).ranks.at(kTrainer).ledger;
  EXPECT_NEAR(ledger.observed, 80, 0.5);
  EXPECT_NEAR(total_of(ledger.stall), 40, 0.5);
  EXPECT_NEAR(static_cast<double>(ledger.steps.value().count), 80 / 0.4, 15);
}

TEST(StandIns, StepsThatAWatchedTickMayNotHoldAreNotCounted) {
  const Play play = starved_by(on_file(WaitKind::read, kLocal, 8));
  Tracker tracker;
  for (int second = 0; second <= 2; ++second) tracker.add(play.frame(second));
  const std::string id = tracker.jobs().at(0).identity.id;
  for (const double pace : {0.3, 0.7}) {
    StandIns stand_ins;
    Period watched = tick_that_rests({});
    watched.jobs[id].ranks[kTrainer].ledger.steps = StepTimes{1, pace};
    stand_ins.fill_jobs(watched, tracker);
    const Period rest = stand_ins.fill_jobs(tick_that_rests(Detail::scheduler), tracker).value();
    EXPECT_EQ(rest.jobs.at(id).ranks.at(kTrainer).ledger.steps.has_value(), pace < 0.5);
  }
}

TEST(StandIns, ADisksLatenciesAreThoseOfItsLastWatchedTickForAsManyRequestsAsItHad) {
  StandIns stand_ins;
  Period watched = tick_that_rests({});
  BlockOpCounters& sampled = watched.node.disks[kDisk].ops[kBlockRead];
  sampled.requests = 1000;
  sampled.device.observe(kMillisecond, 1024);
  sampled.device.observe(kSecond, 1);
  stand_ins.fill_node(watched);
  EXPECT_EQ(sampled.device.count(), 1000U);
  EXPECT_EQ(sampled.device.count_up_to(0.5), 999U);

  for (const std::uint64_t requests : {3000U, 0U}) {
    Period rested = tick_that_rests(Detail::disks);
    BlockOpCounters& reads = rested.node.disks[kDisk].ops[kBlockRead];
    reads.requests = requests;
    stand_ins.fill_node(rested);
    EXPECT_EQ(reads.device.count(), requests);
    EXPECT_NEAR(reads.device.mean(), requests > 0 ? sampled.device.mean() : 0, 1e-6);
  }
}

TEST(StandIns, ADisksUsersAreChargedOnlyWhatItHasMoved) {
  StandIns stand_ins;
  Period watched = tick_that_rests({});
  watched.node.disks[kDisk].ops[kBlockWrite] = {.requests = 1000, .bytes = 1'000'000};
  watched.node.io_owners[{kDisk, 7}] = {.requests = 1000, .bytes = 1'000'000};
  Period rested = tick_that_rests(Detail::disks);
  rested.node.disks[kDisk].ops[kBlockRead] = {.requests = 1, .bytes = 4096};
  stand_ins.fill_node(watched);
  stand_ins.fill_node(rested);
  EXPECT_EQ(rested.node.io_owners.at({kDisk, 7}).bytes, 4096U);
}

TEST(StandIns, APeerKeepsItsOwnBytesAndHasNoWaitsWithoutTraffic) {
  StandIns stand_ins;
  Period watched = tick_that_rests({});
  Period rested = tick_that_rests(Detail::connections, 0.5);
  for (const PeerId id : {1U, 2U}) {
    watched.node.remote.peers[id] = {.waited = {0, 0, kSecond}, .bytes_received = 100};
    watched.node.remote.flows[{kWorker, id}] = kSecond;
    rested.node.remote.peers[id].bytes_received = id == 1 ? 70 : 0;
  }
  stand_ins.fill_node(watched);
  stand_ins.fill_node(rested);
  EXPECT_EQ(rested.node.remote.peers[1].bytes_received, 70U);
  EXPECT_EQ(rested.node.remote.peers[1].seconds(Awaited::first_byte), 0.5);
  EXPECT_EQ(rested.node.remote.peers[2].seconds(Awaited::first_byte), 0);
  EXPECT_THAT(rested.node.remote.seconds_waited_by(kWorker),
              testing::ElementsAre(testing::Pair(1, 0.5)));
}

TEST(DiskTotals, TicksThatTheHooksMissComeFromTheKernel) {
  DiskTotals totals;
  const auto total_after = [&](std::uint64_t by_kernel, std::uint64_t by_hooks, bool missed) {
    std::map<DeviceId, DiskCounters> disks;
    disks[kDisk].ops[kBlockRead].requests = by_hooks;
    totals.fill_in({{kDisk, Completed{Transfers{by_kernel}}}}, missed, disks);
    return disks[kDisk].ops[kBlockRead].requests;
  };
  EXPECT_EQ(total_after(5000, 10, false), 10U);
  EXPECT_EQ(total_after(5100, 12, true), 110U);
  EXPECT_EQ(total_after(5200, 100, true), 210U);
  EXPECT_EQ(total_after(5300, 200, false), 310U);
}

}  // namespace
}  // namespace whystall
