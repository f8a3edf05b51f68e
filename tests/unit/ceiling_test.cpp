#include "daemon/ceiling.h"

#include <gmock/gmock.h>

#include "collect/block/disk_totals.h"
#include "stall/stand_ins.h"
#include "support/play.h"

namespace whystall {
namespace {

// A node whose hooks cost what it is told, in cores, in the ticks in which they are attached.
class Loaded {
 public:
  explicit Loaded(double cores, std::uint32_t seed = 1) : ceiling(cores, seed) {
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
      const std::uint32_t seconds = ceiling.plan().tick_factor;
      for (const Detail detail : kDetails) {
        if (!rests.resting[detail]) spend(spent_.hooks[detail], hooks[detail] * seconds);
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
  double sampling = 0.002;
  double other = 0;
  bool waits = true;
  Rests rests;

 private:
  Spending spent_;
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
  EXPECT_FALSE(node.ceiling.shedding());
}

TEST(Ceiling, OneCostlyTickShedsNothing) {
  Loaded node(0.05);
  node.run(5);
  node.sampling = 0.15;
  node.run(1);
  EXPECT_FALSE(node.ceiling.shedding());
}

TEST(Ceiling, ScrapersCannotMakeItShed) {
  Loaded node(0.05);
  node.hooks[Detail::scheduler] = 0.01;
  node.other = 1;
  node.run(30);
  EXPECT_FALSE(node.ceiling.shedding());
}

TEST(Ceiling, ACostlyLoopGetsLongerTicksAndWhatCannotBeHeldIsSaid) {
  Loaded node(0.02);
  node.sampling = 0.03;
  node.run(20);
  EXPECT_EQ(node.ceiling.plan().tick_factor, 2U);
  EXPECT_FALSE(node.ceiling.shedding().value().is_over);
  node.sampling = 0.3;
  node.run(20);
  EXPECT_TRUE(node.ceiling.shedding().value().is_over);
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
    ASSERT_FALSE(node.ceiling.shedding());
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

// Only every fourth tick is watched. The others have no records.
void rest_the_scheduler(Frame& frame, int second) {
  const bool rests = second % 4 != 1;
  frame.node.shedding = {.ceiling = 0.02, .rested_ticks = {{0, 0, 0, 0, rests ? 1U : 0U}}};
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

NodeCounters tick_that_rests(std::optional<Detail> detail) {
  NodeCounters tick{.shedding = Shedding{}};
  if (detail) tick.shedding->rested_ticks[*detail] = 1;
  return tick;
}

TEST(StandIns, ADisksLatenciesAreThoseOfItsLastWatchedTickForAsManyRequestsAsItHad) {
  StandIns stand_ins;
  NodeCounters watched = tick_that_rests({});
  BlockOpCounters& sampled = watched.disks[kDisk].ops[kBlockRead];
  sampled.requests = 1000;
  sampled.device.observe(kMillisecond, 1024);
  sampled.device.observe(kSecond, 1);
  stand_ins.fill_node(watched);
  EXPECT_EQ(sampled.device.count(), 1000U);
  EXPECT_EQ(sampled.device.count_up_to(0.5), 999U);

  for (const std::uint64_t requests : {3000U, 0U}) {
    NodeCounters rested = tick_that_rests(Detail::disks);
    BlockOpCounters& reads = rested.disks[kDisk].ops[kBlockRead];
    reads.requests = requests;
    stand_ins.fill_node(rested);
    EXPECT_EQ(reads.device.count(), requests);
    EXPECT_NEAR(reads.device.mean(), requests > 0 ? sampled.device.mean() : 0, 1e-6);
  }
}

TEST(StandIns, APeerKeepsItsOwnBytesAndHasNoWaitsWithoutTraffic) {
  StandIns stand_ins;
  NodeCounters watched = tick_that_rests({});
  NodeCounters rested = tick_that_rests(Detail::connections);
  for (const PeerId id : {1U, 2U}) {
    watched.remote.peers[id] = {.waited = {0, 0, kSecond}, .bytes_received = 100};
    watched.remote.flows[{kWorker, id}] = kSecond;
    rested.remote.peers[id].bytes_received = id == 1 ? 70 : 0;
  }
  stand_ins.fill_node(watched);
  stand_ins.fill_node(rested);
  EXPECT_EQ(rested.remote.peers[1].bytes_received, 70U);
  EXPECT_EQ(rested.remote.peers[1].seconds(Awaited::first_byte), 1);
  EXPECT_EQ(rested.remote.peers[2].seconds(Awaited::first_byte), 0);
  EXPECT_THAT(rested.remote.seconds_waited_by(kWorker), testing::ElementsAre(testing::Pair(1, 1)));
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
