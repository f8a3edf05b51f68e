// What a selected job may see of the others.
#include <gmock/gmock.h>

#include "stall/filter/job_filter.h"
#include "stall/filter/owners_view.h"
#include "stall/view/json.h"
#include "store/digests.h"
#include "store/frames.h"
#include "support/play.h"

namespace whystall {
namespace {

constexpr Pid kMarkedTrainer = 300;
constexpr PeerId kMarkedPeer = 9;
constexpr Netns kMarkedNetns = 77;
constexpr std::string_view kMarker = "zebra";

// A job that waits for /data, beside one that has the marker in every text that a frame can hold.
// The other job has `neighbours_reads` of every 100 on the disk.
Play beside_a_marked_job(std::uint64_t neighbours_reads) {
  Play play = starved_by(on_file(WaitKind::read, kLocal));
  play.process(kMarkedTrainer, 1, "zebra") = {.command = "zebra.py",
                                              .environment = {{"MASTER_ADDR", "zebra"}},
                                              .job_key = "zebra",
                                              .cgroups = {"/zebra", "/zebra", "/zebra", "/zebra"},
                                              .pod = {"zebra", "zebra", "zebra"},
                                              .holds_gpu = true,
                                              .mount_namespace = 2};
  Play::each_step(4, [&](int t) {
    play.wait(kMarkedTrainer, t, t + 50, on_file(WaitKind::read, kFuse),
              {own("zebra"), next_batch()});
    play.run(kMarkedTrainer, t + 50, t + 150);
  });
  play.node = [=](NodeCounters& node, std::uint64_t seconds) {
    BlockOpCounters& reads = node.disks[kDisk].ops[kBlockRead];
    reads.requests = 100 * seconds;
    if (seconds > 0) reads.device.observe(20 * kMillisecond, reads.requests);
    node.io_owners[{kDisk, 1}] = {"", "/job", (100 - neighbours_reads) * seconds};
    node.io_owners[{kDisk, 2}] = {"", "/zebra", neighbours_reads * seconds};
    node.io_submitters[{kDisk, kMarkedTrainer}] = {"zebra", "/zebra", neighbours_reads * seconds};
    node.cpu_rivals[400] = {"zebra", "/zebra", 1};
    node.cpu_quotas["/zebra"] = {.file = "/zebra/cpu.max",
                                 .throttled = static_cast<Nanos>(seconds)};
    node.memory_groups["/zebra"] = {.file = "/zebra/memory.max", .limit_hits = seconds};
    node.io_limits = {{"/zebra", "/zebra/io.max"}};
    node.packets.interfaces[{kMarkedNetns, 1}] = {"zebra"};
    node.packets.drops[{kMarkedNetns, "zebra"}] = seconds;
    node.bursts[{.device = "zebra", .netns = kMarkedNetns}] = {};
    node.remote.peers[kMarkedPeer] = {{"zebra", 80, kMarkedNetns}, {static_cast<Nanos>(seconds)}};
    node.remote.flows[{kMarkedTrainer, kMarkedPeer}] = static_cast<Nanos>(seconds);
    node.remote.probes[kMarkedPeer].obstacle = "zebra";
    node.remote.rpc[{kFuse, kMarkedPeer, "zebra"}].server = {"zebra"};
    node.remote.fuse[{kFuse, "zebra"}].observe(1, seconds + 1);
    node.gpu.probes[kMarkedTrainer].libraries = {"zebra"};
  };
  play.finish_frame = [](Frame& frame, int /*second*/) {
    frame.mounts[kFuse].point = frame.mounts[kLocal].point = "/zebra";
    frame.mounts[kLocal].points = {{{kHostMounts, "/data"}, {2, "/zebra"}}};
  };
  return play;
}

// The JSON, and all that the recording would hold.
std::string frames_through(JobFilter filter, const Play& play) {
  FramePacker packer;
  Diagnosis diagnosis;
  std::string stored;
  for (int second = 0; second <= 4; ++second) {
    Frame frame = play.frame(second);
    filter.apply(frame);
    stored += packer.pack(frame)->content().value();
    diagnosis.add(std::move(frame));
  }
  return report_json(diagnosis.finish()) + stored;
}

// The same, once the agent has made a digest of all jobs.
std::string digest_through(JobFilter filter, const Play& play) {
  Diagnosis agents;
  for (int second = 0; second <= 4; ++second) agents.add(play.frame(second));
  agents.finish();
  Period digest = unpack_digest(pack_digest(agents.window())).value();
  filter.apply(digest);
  Diagnosis diagnosis;
  diagnosis.add(digest);
  return report_json(diagnosis.finish()) + pack_digest(digest).content().value();
}

std::string outputs_from_frames(const Play& play, const Selection& selection,
                                const Meaning& meaning = {}) {
  return frames_through(JobFilter(selection, meaning), play);
}

std::string outputs_from_digest(const Play& play, const Selection& selection,
                                const Meaning& meaning = {}) {
  return digest_through(JobFilter(selection, meaning), play);
}

TEST(Filter, LeavesNothingOfAnotherJobInFramesOrInDigests) {
  const Play play = beside_a_marked_job(2);
  for (const auto outputs_of : {outputs_from_frames, outputs_from_digest}) {
    EXPECT_THAT(outputs_of(play, {}, {}), testing::HasSubstr(kMarker));
    for (const Selection& selection : std::vector<Selection>{
             {.pids = {kTrainer}}, {.jobs = {"process/100"}}, {.cgroups = {"/job"}}}) {
      const std::string outputs = outputs_of(play, selection, {});
      EXPECT_EQ(outputs.find(kMarker), std::string::npos)
          << outputs.substr(outputs.find(kMarker) - 40, 80);
      EXPECT_THAT(outputs, testing::HasSubstr("nvme0n1 (/data) is too slow"));
    }
  }
}

TEST(Filter, NamesANeighbourThatIsTheCauseAndNothingElseOfIt) {
  const Play play = beside_a_marked_job(90);
  for (const auto outputs_of : {outputs_from_frames, outputs_from_digest}) {
    const std::string outputs = outputs_of(play, {.pids = {kTrainer}}, {});
    EXPECT_THAT(outputs,
                testing::HasSubstr("zebra (PID 300, cgroup /zebra) shares nvme0n1 (/data)"));
    EXPECT_THAT(outputs, testing::Not(testing::HasSubstr("zebra.py")));
  }
}

TEST(Filter, NamesANeighbourWhoseLoadIsSpreadOverManyProcesses) {
  Play play = beside_a_marked_job(90);
  play.node = [counters = play.node](NodeCounters& node, std::uint64_t seconds) {
    counters(node, seconds);
    for (Pid pid = kMarkedTrainer; pid < kMarkedTrainer + 30; ++pid)
      node.io_submitters[{kDisk, pid}] = {"zebra", "/zebra", 3 * seconds};
  };
  EXPECT_THAT(outputs_from_frames(play, {.pids = {kTrainer}}),
              testing::HasSubstr("cgroup /zebra) share"));
}

TEST(Filter, AnotherUserWithTheSameNameOrAnEarlierProcessWithTheSamePidStaysOut) {
  Play play = beside_a_marked_job(2);
  play.finish_frame = [finish = play.finish_frame](Frame& frame, int second) {
    finish(frame, second);
    for (auto& [pid, facts] : frame.processes) {
      facts.environment["SLURM_JOB_ID"] = "7";
      facts.pod = {};
      facts.user = pid == kMarkedTrainer ? 2 : 1;
    }
  };
  // As the agent asks: by the name, and by the processes that it has found to have it.
  const Selection found{.pids = {kTrainer, kMarkedTrainer}, .jobs = {"slurm/7"}};
  const Selection by_pid{.pids = {kTrainer, kMarkedTrainer}};
  const Meaning started_later{.started = {{kMarkedTrainer, Play::at(9000)}}};
  for (const auto outputs_of : {outputs_from_frames, outputs_from_digest}) {
    for (const std::string& outputs : {outputs_of(play, found, {.users = {{"slurm/7", 1}}}),
                                       outputs_of(play, by_pid, started_later)}) {
      EXPECT_EQ(outputs.find(kMarker), std::string::npos);
      EXPECT_THAT(outputs, testing::HasSubstr("nvme0n1 (/data) is too slow"));
    }
  }
  EXPECT_EQ(outputs_from_frames(play, found).find(kMarker), std::string::npos);
}

TEST(Filter, AJobThatIsWaitedForIsNamedAndKeepsItsMountsAndPeers) {
  for (const int waited_ms : {1, 500}) {
    Play play = beside_a_marked_job(2);
    play.thread(kTrainer + 1, kTrainer, "locker");
    play.wait(kTrainer + 1, 0, waited_ms, ended_by(kMarkedTrainer));
    JobFilter filter({.pids = {kTrainer}});
    bool is_named = false;
    for (int second = 0; second <= 4; ++second) {
      Frame frame = play.frame(second);
      filter.apply(frame);
      is_named |= frame.processes.contains(kMarkedTrainer);
      EXPECT_FALSE(frame.mounts.contains(kFuse));
      EXPECT_TRUE(frame.node.remote.peers.empty());
      EXPECT_TRUE(frame.node.cpu_quotas.empty());
    }
    EXPECT_EQ(is_named, waited_ms > 1);
  }
}

TEST(Filter, AMountThatOthersUsedEarlierBringsNoneOfItsPast) {
  Play play = lone_trainer();
  play.run(kTrainer, 0, 3000);
  play.wait(kTrainer, 3000, 4000, on_file(WaitKind::read, kRemote));
  play.node = [](NodeCounters& node, std::uint64_t seconds) {
    node.file_waits[{kRemote, WaitKind::read}].observe(kSecond, 1000 + seconds);
  };
  JobFilter filter({.pids = {kTrainer}});
  Diagnosis diagnosis;
  for (int second = 0; second <= 4; ++second) {
    Frame frame = play.frame(second);
    filter.apply(frame);
    diagnosis.add(std::move(frame));
  }
  EXPECT_EQ(total_of(diagnosis.finish().node.file_waits).count(), 1);
}

constexpr UserId kAlice = 1001;
constexpr UserId kBob = 1002;

// The marked trainer is Bob's, and all else is Alice's.
Play of_two_users(Play play) {
  play.finish_frame = [finish = play.finish_frame](Frame& frame, int second) {
    finish(frame, second);
    for (auto& [pid, facts] : frame.processes) facts.user = pid == kMarkedTrainer ? kBob : kAlice;
  };
  return play;
}

void expect_alice_sees(const Play& play, std::string_view words) {
  for (const auto outputs_of : {frames_through, digest_through}) {
    EXPECT_THAT(outputs_of(JobFilter({}), play), testing::HasSubstr(kMarker));
    const std::string outputs = outputs_of(JobFilter::for_owner({kAlice}), play);
    EXPECT_EQ(outputs.find(kMarker), std::string::npos)
        << outputs.substr(outputs.find(kMarker) - 40, 80);
    EXPECT_EQ(outputs.find("PID"), std::string::npos);
    EXPECT_THAT(outputs, testing::HasSubstr(words));
  }
}

TEST(OwnersFilter, CallsANeighbourAtFaultAnotherJob) {
  expect_alice_sees(of_two_users(beside_a_marked_job(2)), "nvme0n1 (/data) is too slow");
  expect_alice_sees(of_two_users(beside_a_marked_job(90)), "another job shares nvme0n1 (/data)");
}

TEST(OwnersFilter, ShowsAUserWithNoJobNothingOfAnyJob) {
  for (const auto outputs_of : {frames_through, digest_through}) {
    const std::string outputs =
        outputs_of(JobFilter::for_owner({1003}), of_two_users(beside_a_marked_job(90)));
    for (const char* text : {"zebra", "train.py", "/job", "/data", "another"})
      EXPECT_EQ(outputs.find(text), std::string::npos) << text;
  }
}

// Alice's worker waits for the marked process, which reads its own mount for that long.
Play waiting_for_the_marked_one(bool is_outsider) {
  Play play = starved_by(ended_by(kMarkedTrainer));
  play.process(kMarkedTrainer, 1, "zebra") = {.command = "zebra.py",
                                              .cgroups = {"/zebra", "/zebra", "/zebra", "/zebra"}};
  if (is_outsider) play.sample(kMarkedTrainer).outside = true;
  Play::each_step(
      4, [&](int t) { play.wait(kMarkedTrainer, t, t + 100, on_file(WaitKind::read, kFuse)); });
  play.finish_frame = [](Frame& frame, int /*second*/) { frame.mounts[kFuse].point = "/zebra"; };
  return play;
}

TEST(OwnersFilter, WaitingForAnotherUsersProcessTellsNothingOfIt) {
  for (const bool is_outsider : {true, false})
    expect_alice_sees(of_two_users(waiting_for_the_marked_one(is_outsider)), "another job");
}

TEST(OwnersFilter, AHiddenProcessIsHiddenUnderEachNameThatItHasHad) {
  JobPeriod job{.hidden = {{7}}};
  RankPeriod& rank = job.ranks[kTrainer];
  rank.ledger.names[7] = "PID 7";
  for (const char* name : {"PID 7", "sh (PID 7)", "zebra.py (PID 7)"})
    rank.losses[{.reason = Reason::lock, .subject = name}] = 1;
  Belongings own;
  conceal_hidden(job, own);
  ASSERT_EQ(rank.losses.size(), 1U);
  EXPECT_EQ(rank.losses.begin()->first.subject, "another job");
}

TEST(OwnersFilter, AMountThatTheJobReadsItselfKeepsItsNameThoughAHiddenProcessUsesItToo) {
  Play play = starved_trainer();
  play.process(kMarkedTrainer, 1, "zebra").command = "zebra.py";
  play.sample(kMarkedTrainer).outside = true;
  Play::each_step(4, [&](int t) {
    play.wait(kWorker, t, t + 90, on_file(WaitKind::read, kRemote));
    play.wait(kWorker, t + 90, t + 100, ended_by(kMarkedTrainer));
    play.wait(kMarkedTrainer, t, t + 100, on_file(WaitKind::read, kRemote));
  });
  const std::string outputs = digest_through(JobFilter::for_owner({kAlice}), of_two_users(play));
  EXPECT_THAT(outputs, testing::HasSubstr("/lustre (lustre) is slow"));
  EXPECT_EQ(outputs.find(kMarker), std::string::npos);
}

TEST(OwnersFilter, FollowsAWaitIntoTheOwnersOwnHelperAndIntoAServiceOfTheNode) {
  for (const UserId user : {kAlice, UserId{0}}) {
    Play play = waiting_for_the_marked_one(true);
    play.finish_frame = [user, finish = play.finish_frame](Frame& frame, int second) {
      finish(frame, second);
      for (auto& [pid, facts] : frame.processes) facts.user = pid == kMarkedTrainer ? user : kAlice;
    };
    for (const auto outputs_of : {frames_through, digest_through})
      EXPECT_THAT(outputs_of(JobFilter::for_owner({kAlice}), play),
                  testing::HasSubstr("/zebra (fuse.rclone) is slow"));
  }
}

TEST(OwnersFilter, StillFollowsTheOwnersHelperInAnIncident) {
  Play play = waiting_for_the_marked_one(true);
  JobFilter incident({.pids = {kTrainer}});
  play.finish_frame = [&incident, finish = play.finish_frame](Frame& frame, int second) {
    finish(frame, second);
    for (auto& [pid, facts] : frame.processes) {
      facts.user = kAlice;
      facts.environment["SLURM_JOB_ID"] = "7";
    }
    incident.apply(frame);
  };
  EXPECT_THAT(frames_through(JobFilter::for_owner({kAlice}), play),
              testing::HasSubstr("/zebra (fuse.rclone) is slow"));
}

TEST(OwnersFilter, APidThatPassesToAnotherUserBetweenTwoFramesGoesWithIt) {
  for (const bool is_alices_first : {true, false}) {
    const Play marked = of_two_users(beside_a_marked_job(2));
    Play play = marked;
    // In one half of the time, the marked trainer's number is that of an idle process of Alice's.
    play.finish_frame = [&](Frame& frame, int second) {
      marked.finish_frame(frame, second);
      const bool is_alices = (second < 2) == is_alices_first;
      for (ThreadSample& thread : frame.threads) {
        if (thread.pid != kMarkedTrainer) continue;
        if (second >= 2) thread.started = Play::at(2000) + 1;
        if (is_alices) thread.name = "sleep";
      }
      if (!is_alices) return;
      frame.processes[kMarkedTrainer] = frame.processes[kTrainer];
      frame.node.remote = {};  // the collector drops another user's flows
      frame.node.gpu = {};
      if (second == 2) return;  // this frame has the last of what Bob's process did
      const auto is_marked = [](const auto& one) { return one.tid == kMarkedTrainer; };
      std::erase_if(frame.slices, is_marked);
      std::erase_if(frame.unfinished, is_marked);
      frame.stacks.reset();
    };
    const std::string outputs = frames_through(JobFilter::for_owner({kAlice}), play);
    EXPECT_EQ(outputs.find(kMarker), std::string::npos)
        << outputs.substr(outputs.find(kMarker) - 40, 80);
  }
}

TEST(OwnersFilter, APodIsNotTheHostsUsersWhoHasItsNumber) {
  Play play = beside_a_marked_job(2);
  play.finish_frame = [finish = play.finish_frame](Frame& frame, int second) {
    finish(frame, second);
    for (auto& [pid, facts] : frame.processes) facts.user = kAlice;
    for (auto& [pid, facts] : frame.processes) facts.environment["SLURM_JOB_ID"] = "7";
    frame.processes[kMarkedTrainer].cgroups.cpu = "/kubepods/pod" + std::string(32, 'a');
  };
  expect_alice_sees(play, "nvme0n1 (/data) is too slow");
  for (const auto outputs_of : {frames_through, digest_through}) {
    const std::string outputs = outputs_of(JobFilter::for_owner({kAlice, "zebra"}), play);
    EXPECT_THAT(outputs, testing::HasSubstr("zebra.py"));
    EXPECT_EQ(outputs.find("train.py\""), std::string::npos);
  }
}

}  // namespace
}  // namespace whystall
