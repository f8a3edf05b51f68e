// The same wait gets a different reason from different evidence.
#include <gmock/gmock.h>

#include "support/play.h"

namespace whystall {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::Not;

Verdict verdict_on(const Play& play) { return play.report().jobs.at(0).verdict; }

// The worker makes 80 reads a second, and waits 12.5 ms for each.
Play reading_worker() { return starved_by(on_file(WaitKind::read, kLocal, 8)); }

void serve_reads(NodeCounters& node, std::uint64_t count, Nanos each, const std::string& cgroup) {
  BlockOpCounters& reads = node.disks[kDisk].ops[kBlockRead];
  reads.requests += count;
  reads.bytes += count << 16;
  reads.device.observe(each, count);
  node.io_owners[{kDisk, cgroup.size()}] = {"", cgroup, count, count << 16};
}

Play waiting_for_cpu() {
  Play play = starved_trainer();
  Play::each_step(4, [&](int t) {
    play.run(kWorker, t, t + 50);
    play.preempt(kWorker, t + 50, t + 100);
  });
  return play;
}

void keep_cpus_busy(NodeCounters& node, std::uint64_t seconds, std::uint32_t cpus) {
  for (std::uint32_t cpu = 0; cpu < cpus; ++cpu) {
    node.cpu_busy[cpu] = static_cast<Nanos>(seconds) * kSecond;
  }
}

TEST(Verdict, AFastDiskBehindALimitIsTheLimit) {
  Play play = reading_worker();
  play.node = [](NodeCounters& node, std::uint64_t s) {
    serve_reads(node, 80 * s, 400'000, "/job");
    node.io_limits = {{"/job", "/cg/my job/io.max", true, kDisk, false, false, 80}};
  };
  const Verdict verdict = verdict_on(play);
  EXPECT_EQ(verdict.reason(), "io_limit");
  EXPECT_EQ(verdict.confidence, Confidence::high);
  EXPECT_THAT(verdict.causes[0].advice, Contains("echo '259:0 riops=260' > '/cg/my job/io.max'"));
}

TEST(Verdict, ALimitOrANeighbourUnderAVolumeIsFound) {
  constexpr DeviceId kVolume = device_id(253, 0);
  Wait wait = on_file(WaitKind::read, kLocal, 8);
  wait.detail = kVolume;
  Play play = starved_by(wait);
  const auto stack = [&](NodeCounters& node, std::uint64_t s) {
    node.disks[kVolume] = {.name = "vg-data", .members = {kDisk}};
    node.disks[kVolume].ops[kBlockRead].device.observe(12'400'000, 80 * s);
  };
  play.node = [&](NodeCounters& node, std::uint64_t s) {
    stack(node, s);
    serve_reads(node, 80 * s, 400'000, "/job");
    node.io_limits = {{"/job", "io.max", true, kDisk, false, false, 80}};
  };
  EXPECT_EQ(verdict_on(play).reason(), "io_limit");
  play.node = [&](NodeCounters& node, std::uint64_t s) {
    stack(node, s);
    serve_reads(node, 80 * s, 12'400'000, "/job");
    serve_reads(node, 400 * s, 12'400'000, "/backup");
  };
  EXPECT_EQ(verdict_on(play).reason(), "noisy_neighbour");
  EXPECT_EQ(verdict_on(play).causes[0].subject, "vg-data");
}

TEST(Verdict, ALimitThatIsNearlyReachedButHoldsNothingIsNotBlamed) {
  Play play = reading_worker();
  play.node = [](NodeCounters& node, std::uint64_t s) {
    serve_reads(node, 80 * s, 12'400'000, "/job");
    node.io_limits = {{"/job", "io.max", true, kDisk, false, false, 90}};
  };
  EXPECT_EQ(verdict_on(play).reason(), "slow_device");
  EXPECT_THAT(verdict_on(play).ruled_out, Contains("an I/O limit"));
}

TEST(Verdict, ANeighbourIsBlamedOnlyForRealLoad) {
  const auto with_neighbour = [](std::uint64_t reads) {
    Play play = reading_worker();
    play.node = [=](NodeCounters& node, std::uint64_t s) {
      serve_reads(node, 80 * s, 12'400'000, "/job");
      serve_reads(node, reads * s, 12'400'000, "/backup");
    };
    return verdict_on(play);
  };
  EXPECT_EQ(with_neighbour(5).reason(), "slow_device");
  EXPECT_EQ(with_neighbour(400).reason(), "noisy_neighbour");
  EXPECT_THAT(with_neighbour(400).causes[0].evidence[0], HasSubstr("/backup"));
}

TEST(Verdict, IoChargedToAnAncestorIsNotANeighbours) {
  Play play = reading_worker();
  play.node = [](NodeCounters& node, std::uint64_t s) {
    serve_reads(node, 80 * s, 12'400'000, "/");
  };
  EXPECT_EQ(verdict_on(play).reason(), "slow_device");
}

TEST(Verdict, AFullCacheIsMemoryPressureOnlyIfDataIsReadAgain) {
  const auto rereading = [](std::uint64_t reads, std::uint64_t recently_evicted) {
    Play play = reading_worker();
    play.node = [=](NodeCounters& node, std::uint64_t s) {
      node.memory_groups["/job"] = {"memory.max", 1 << 30, 100 * s, reads * s << 16,
                                    recently_evicted * s << 16};
    };
    return verdict_on(play).reason();
  };
  EXPECT_EQ(rereading(2, 2), "slow_device");
  EXPECT_EQ(rereading(20, 0), "slow_device");  // a dataset far larger than memory
  EXPECT_EQ(rereading(78, 9), "memory_pressure");
}

TEST(Verdict, AMountWithNoDiskIsASlowFilesystem) {
  const Verdict verdict = verdict_on(starved_by(on_file(WaitKind::fault, kRemote)));
  EXPECT_EQ(verdict.reason(), "slow_filesystem");
  EXPECT_EQ(verdict.causes[0].subject, "/lustre");
  EXPECT_EQ(verdict_on(starved_by(on_file(WaitKind::metadata, kRemote))).cause(),
            "metadata_overload");
}

TEST(Verdict, ALongWaitIsAHangOnlyIfNothingElseIsServed) {
  Play play;
  play.process(kTrainer, 1, "python");
  play.process(kWorker, kTrainer, "pt_data_worker", true);
  play.wait(kTrainer, 0, 60000, ended_by(kWorker));
  Play mapped = play;
  mapped.wait(kWorker, 0, 60000, on_file(WaitKind::fault, 0));
  EXPECT_EQ(verdict_on(mapped).reason(), "unresponsive");

  play.wait(kWorker, 0, 60000, on_file(WaitKind::read, kRemote));
  play.process(kWorker + 1, kTrainer, "pt_data_worker", true);
  Play::each_step(
      4, [&](int t) { play.wait(kWorker + 1, t, t + 100, on_file(WaitKind::read, kRemote)); });
  EXPECT_EQ(verdict_on(play).reason(), "slow_filesystem");
}

TEST(Verdict, NothingIsRuledOutOnADiskWithNoMeasuredRequests) {
  EXPECT_THAT(verdict_on(reading_worker()).ruled_out, Not(Contains("an I/O limit")));
}

TEST(Verdict, WhatCannotBeNamedIsUnknown) {
  for (const Wait& wait :
       {asleep(WaitKind::socket), asleep(WaitKind::timer), on_file(WaitKind::fault, 0)}) {
    const JobReport job = starved_by(wait).report().jobs.at(0);
    EXPECT_EQ(job.verdict.cause(), "unknown");
    EXPECT_EQ(job.verdict.reason(), std::nullopt);
    EXPECT_EQ(job.verdict.confidence, Confidence::low);
    EXPECT_NEAR(job.unattributed_seconds, 2.4, 1e-6);
  }
}

TEST(Verdict, TheSameRunQueueWaitHasThreeReasons) {
  Play quota = waiting_for_cpu();
  quota.node = [](NodeCounters& node, std::uint64_t s) {
    keep_cpus_busy(node, s, 4);
    node.cpu_quotas["/"] = {
        "cpu.max", true, 50000, 100000, 10 * s, 10 * s, static_cast<Nanos>(s) * kSecond};
  };
  EXPECT_EQ(verdict_on(quota).reason(), "cpu_quota");
  // Its one worker can run twice as much, and 30% is added to spare.
  EXPECT_THAT(verdict_on(quota).causes[0].advice, Contains("echo '130000 100000' > cpu.max"));

  Play rivals = waiting_for_cpu();
  rivals.node = [](NodeCounters& node, std::uint64_t s) { keep_cpus_busy(node, s, 4); };
  EXPECT_EQ(verdict_on(rivals).reason(), "cpu_contention");

  EXPECT_EQ(verdict_on(waiting_for_cpu()).reason(), "cpu_bound");
}

TEST(Verdict, OthersOnTheJobsCpusAreNotBlamedIfItNeverWaitsForOne) {
  Play play = starved_trainer();
  Play::each_step(4, [&](int t) { play.run(kWorker, t, t + 100); });
  play.node = [](NodeCounters& node, std::uint64_t s) { keep_cpus_busy(node, s, 4); };
  const Cause first = verdict_on(play).causes.at(0);
  EXPECT_EQ(first.reason, Reason::cpu_bound);
  EXPECT_DOUBLE_EQ(first.share, 1);
}

// Batches are made ahead, and the trainer then waits 20 ms of every 100 for one thread to run.
TEST(Verdict, AWaitForTheThreadThatPassesOnALightWorkersBatchesIsAHandOff) {
  constexpr Tid kFeeder = kWorker + 1;
  const auto waiting_for = [](Tid thread) {
    Play play = trainer_with_worker();
    play.thread(kFeeder, kWorker, "pt_data_worker");
    Play::each_step(4, [&](int t) {
      play.run(kTrainer, t, t + 80);
      play.wait(kTrainer, t + 80, t + 100, ended_by(thread));
      play.run(kWorker, t, t + 5);
      play.wait(kWorker, t + 5, t + (thread == kWorker ? 80 : 100), ended_by(kTrainer));
      if (thread == kFeeder) play.wait(kFeeder, t, t + 80, ended_by(kTrainer));
      play.run(thread, t + 80, t + 100);
    });
    return verdict_on(play).reason();
  };
  EXPECT_EQ(waiting_for(kFeeder), "hand_off");
  EXPECT_EQ(waiting_for(kWorker), "cpu_bound");
}

TEST(Verdict, TwoCausesAreBothRanked) {
  Play play = starved_trainer();
  Play::each_step(4, [&](int t) {
    play.wait(kWorker, t, t + 65, on_file(WaitKind::read, kRemote));
    play.run(kWorker, t + 65, t + 100);
  });
  const Verdict verdict = verdict_on(play);
  ASSERT_EQ(verdict.causes.size(), 2U);
  EXPECT_EQ(verdict.causes[0].reason, Reason::cpu_bound);
  EXPECT_EQ(verdict.causes[1].reason, Reason::slow_filesystem);
  EXPECT_EQ(verdict.confidence, Confidence::medium);
}

TEST(Verdict, BetweenCheckpointsAndAStallThatBothMatterTheWinnerIsNotSure) {
  const auto verdict_with = [](int reading_ms, int saving_ms) {
    Play play;
    play.process(kTrainer, 1, "python");
    Play::each_step(4, [&](int t) {
      const int saved = t + reading_ms + saving_ms;
      play.wait(kTrainer, t, t + reading_ms, on_file(WaitKind::read, kRemote));
      play.wait(kTrainer, t + reading_ms, saved, on_file(WaitKind::sync, kRemote));
      play.run(kTrainer, saved, t + 100);
    });
    const Verdict verdict = verdict_on(play);
    return std::pair(std::string(verdict.reason().value_or("")), verdict.confidence);
  };
  EXPECT_THAT(verdict_with(5, 60), testing::Pair("slow_write", Confidence::high));
  EXPECT_THAT(verdict_with(20, 60), testing::Pair("slow_write", Confidence::medium));
  EXPECT_THAT(verdict_with(60, 20), testing::Pair("slow_filesystem", Confidence::medium));
  EXPECT_THAT(verdict_with(60, 5), testing::Pair("slow_filesystem", Confidence::high));
}

TEST(Verdict, ReadaheadOnALocalDiskDoesNotPutThatDiskUnderARemoteMount) {
  for (const DeviceId mount : {kRemote, kFuse}) {
    Wait wait = on_file(WaitKind::read, mount, 4);
    wait.detail = kDisk;
    EXPECT_EQ(starved_by(wait).report().jobs.at(0).verdict.reason(), "slow_filesystem");
  }
}

TEST(Verdict, WhatWasNotMeasuredIsNotRuledOut) {
  Play play = reading_worker();
  play.node = [](NodeCounters& node, std::uint64_t s) {
    serve_reads(node, 80 * s, 12'400'000, "/job");
  };
  Diagnosis diagnosis;
  for (int second = 0; second <= 4; ++second) {
    Frame frame = play.frame(second);
    *std::ranges::find(frame.collectors, "cgroup", &CollectorStatus::name) = {
        "cgroup", CollectorState::unsupported, "not mounted", "mount it"};
    diagnosis.add(frame);
  }
  const Report report = diagnosis.finish();
  EXPECT_THAT(report.jobs.at(0).verdict.ruled_out, Not(Contains("an I/O limit")));
  EXPECT_EQ(report.jobs[0].verdict.confidence, Confidence::medium);
  EXPECT_EQ(report.blind_spots.at(0).collector, "cgroup");
}

TEST(SkippedRuns, CastDoubtOnlyWhenTheyAreMany) {
  for (const auto& [each_second, confidence] :
       {std::pair{3, Confidence::high}, {500, Confidence::medium}}) {
    Play play = reading_worker();
    play.finish_frame = [rate = each_second](Frame& frame, int second) {
      frame.node.skipped_runs = rate * second;
    };
    const Report report = play.report();
    EXPECT_EQ(report.jobs.at(0).verdict.confidence, confidence);
    const auto says_so = [](const BlindSpot& spot) {
      return spot.why.find("skipped") != std::string::npos;
    };
    EXPECT_EQ(std::ranges::any_of(report.blind_spots, says_so), each_second > 3);
  }
}

}  // namespace
}  // namespace whystall
