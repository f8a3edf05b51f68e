// Verdicts on Lustre and GPFS. One worker waits ten times a second, for 100 ms each.
#include <gmock/gmock.h>

#include <fmt/format.h>

#include "support/play.h"

namespace whystall {
namespace {

using testing::Contains;
using testing::HasSubstr;

// In a second.
LustreTarget ost_with(std::uint64_t calls, Nanos each_ms, int server, std::uint64_t kib = 1024) {
  return {.server = fmt::format("10.0.0.{}@tcp", server),
          .reads = {{calls, static_cast<Nanos>(calls) * each_ms * kMillisecond}, calls * kib << 10},
          .limit = 8};
}

LustreTarget mdt_with(std::uint64_t calls, Nanos each) {
  return {.server = "10.0.0.9@tcp",
          .holds_metadata = true,
          .other = {calls, static_cast<Nanos>(calls) * each},
          .limit = 7};
}

struct OnParallelMount {
  std::vector<LustreTarget> targets;
  std::map<std::string, TcpSegments> connections;
  std::optional<GpfsClient> gpfs;
  WaitKind kind = WaitKind::read;
  LustreNetwork network = LustreNetwork::tcp;
  bool has_bad_port = false;
  bool hangs = false;
  bool is_checkpoint = false;
  std::uint64_t waiters = 1;             // on the node
  Nanos each_wait = 100 * kMillisecond;  // of theirs

  Report report() const {
    Play play = starved_by(on_file(kind, kRemote));
    if (hangs) {
      play = trainer_with_worker();
      play.wait(kTrainer, 0, 9000, ended_by(kWorker));
      play.wait(kWorker, 0, 9000, on_file(kind, kRemote));
    }
    if (is_checkpoint) {
      play = trainer_with_worker();
      play.wait(kTrainer, 0, 100, ended_by(kWorker));
      play.run(kWorker, 0, 100);
      play.wait(kTrainer, 100, 9000, on_file(WaitKind::sync, kRemote));
    }
    LustreClient client{"scratch", kSecond, network, {}, connections};
    for (const LustreTarget& one : targets) {
      client.targets[fmt::format("scratch-{}{:04x}", one.holds_metadata ? "MDT" : "OST",
                                 client.targets.size())] = one;
    }
    client.keep_busiest(32);
    play.node = [&](NodeCounters& node, std::uint64_t seconds) {
      if (!hangs)
        node.file_waits[{kRemote, kind}].observe(
            each_wait, static_cast<std::uint64_t>(kSecond / each_wait) * waiters * seconds);
      if (gpfs) node.remote.gpfs = {{kRemote, *gpfs}};
      if (!gpfs) node.remote.lustre = {{kRemote, client}};
      node.rdma[{"mlx5_0"}] = {.state = "ACTIVE", .link_layer = "InfiniBand"};
      node.rdma[{"mlx5_0"}].clock = Play::at(0) + static_cast<Nanos>(seconds) * kSecond;
      node.rdma[{"mlx5_0"}].events.named["link_downed"].total = has_bad_port ? seconds : 0;
    };
    return play.report();
  }

  Verdict verdict() const { return report().jobs.at(0).verdict; }

  std::string answer() const {
    const Verdict found = verdict();
    return fmt::format("{} {}", *found.reason(), found.causes.at(0).subject);
  }
};

std::vector<LustreTarget> one_slow_of_four() {
  return {ost_with(3, 2, 1), ost_with(3, 3, 1), ost_with(3, 2, 2), ost_with(3, 300, 2)};
}
std::vector<LustreTarget> all_slow() { return {ost_with(5, 100, 1), ost_with(5, 110, 2)}; }

TEST(Lustre, ASlowTargetOrAllOfOneServersIsNamed) {
  const OnParallelMount one{one_slow_of_four()};
  EXPECT_EQ(one.answer(), "slow_server scratch-OST0003");
  EXPECT_THAT(one.verdict().causes[0].evidence,
              Contains("scratch-OST0003 on 10.0.0.2@tcp, behind /lustre (lustre), takes 300 ms for "
                       "each call, and the other targets 2.3 ms"));
  const OnParallelMount server{
      {ost_with(3, 2, 1), ost_with(3, 3, 1), ost_with(3, 150, 2), ost_with(3, 170, 2)}};
  EXPECT_EQ(server.answer(), "slow_server 10.0.0.2@tcp");

  OnParallelMount large{std::vector(500, ost_with(1, 1, 1))};
  large.targets[321] = ost_with(2, 500, 7);
  EXPECT_EQ(large.answer(), "slow_server scratch-OST0141");
}

TEST(Lustre, NoTargetIsNamedWithoutAFairComparison) {
  const std::string unplaced = "slow_filesystem /lustre";
  EXPECT_EQ(OnParallelMount{all_slow()}.answer(), unplaced);
  EXPECT_EQ(OnParallelMount{{ost_with(10, 100, 1)}}.answer(), unplaced);
  // Large reads beside small ones.
  EXPECT_EQ((OnParallelMount{{ost_with(10, 100, 1, 16384), ost_with(10, 1, 2, 4)}}.answer()),
            unplaced);
  // The calls are far too short to be what the job waits for.
  EXPECT_EQ((OnParallelMount{{ost_with(5, 1, 1), ost_with(5, 9, 2)}}.answer()), unplaced);
  // A few of many are slow by chance.
  OnParallelMount many{std::vector(30, ost_with(3, 10, 1))};
  many.targets[4] = many.targets[9] = ost_with(3, 50, 2);
  EXPECT_EQ(many.answer(), unplaced);
}

TEST(Lustre, APortInTroubleIsBlamedUnlessOtherTargetsAreQuickThroughIt) {
  OnParallelMount mount{.targets = all_slow(), .network = LustreNetwork::efa, .has_bad_port = true};
  EXPECT_EQ(mount.answer(), "rdma mlx5_0");
  mount.targets = one_slow_of_four();
  EXPECT_EQ(mount.answer(), "slow_server scratch-OST0003");

  mount = {.targets = all_slow(), .network = LustreNetwork::slingshot, .has_bad_port = true};
  EXPECT_EQ(mount.answer(), "slow_filesystem /lustre");
  EXPECT_THAT(mount.verdict().causes[0].evidence, Contains(HasSubstr("Slingshot")));
}

TEST(Lustre, LossCountsOnlyOnTheWayToTheSlowTargets) {
  constexpr TcpSegments kLossy{1000, 300, 100, 0};
  EXPECT_EQ((OnParallelMount{one_slow_of_four(), {{"10.0.0.2", kLossy}}}.answer()),
            "loss 10.0.0.2@tcp");
  EXPECT_EQ((OnParallelMount{one_slow_of_four(), {{"10.0.0.1", kLossy}}}.answer()),
            "slow_server scratch-OST0003");
  EXPECT_EQ((OnParallelMount{all_slow(), {{"10.0.0.1", kLossy}, {"10.0.0.2", kLossy}}}.answer()),
            "loss /lustre");
  EXPECT_EQ((OnParallelMount{all_slow(), {{"10.0.0.2", {1000, 20, 100, 0}}}}.answer()),
            "slow_filesystem /lustre");
}

TEST(Lustre, TheLimitIsBlamedOnlyWithAQueueAndAPromptServer) {
  const auto at_limit = [](Nanos each_ms, std::uint64_t queued) {
    LustreTarget target = ost_with(static_cast<std::uint64_t>(8000 / each_ms), each_ms, 1);
    target.sent_at_limit = target.reads.calls.count;
    target.queued_pages = queued;
    return OnParallelMount{{target}};
  };
  const Verdict verdict = at_limit(4, 900).verdict();
  EXPECT_EQ(verdict.reason(), "rpc_limit");
  EXPECT_EQ(verdict.confidence, Confidence::medium);
  EXPECT_EQ(verdict.fixes.at(0).command, "lctl set_param 'osc.scratch-*.max_rpcs_in_flight=32'");
  OnParallelMount beside_a_cached_read = at_limit(4, 900);
  beside_a_cached_read.targets.push_back(ost_with(5, 1, 2));
  EXPECT_EQ(beside_a_cached_read.answer(), "rpc_limit /lustre");
  OnParallelMount far_below = at_limit(4, 900);
  far_below.targets[0].limit = 128;
  far_below.targets[0].sent_at_limit = 0;
  EXPECT_EQ(far_below.answer(), "slow_filesystem /lustre");
  EXPECT_EQ(at_limit(4, 0).answer(), "slow_filesystem /lustre");
  EXPECT_EQ(at_limit(200, 900).answer(), "slow_filesystem /lustre");
}

TEST(Lustre, MetadataIsTheMdtsOrTheLimitsOrThatOfAnOstWhichHoldsTheSizes) {
  OnParallelMount mount{
      .targets = {mdt_with(700, 10 * kMillisecond)}, .kind = WaitKind::metadata, .waiters = 14};
  EXPECT_EQ(mount.answer(), "slow_metadata scratch-MDT0000");
  mount.targets = {mdt_with(14'000, 490 * kMicrosecond)};
  EXPECT_EQ(mount.answer(), "rpc_limit scratch-MDT0000");
  EXPECT_THAT(mount.verdict().fixes.at(0).command,
              testing::EndsWith("=29' 'mdc.scratch-*.max_mod_rpcs_in_flight=28'"));
  mount.targets[0].servers_limit = 7;
  EXPECT_THAT(mount.verdict().fixes.at(0).text, HasSubstr("on the server"));
  mount.waiters = 7;
  EXPECT_EQ(mount.answer(), "slow_metadata scratch-MDT0000");

  mount = {.targets = one_slow_of_four(), .kind = WaitKind::metadata};
  for (LustreTarget& ost : mount.targets) ost.other = std::exchange(ost.reads, {}).calls;
  mount.targets.push_back(mdt_with(10, kMillisecond));
  EXPECT_EQ(mount.answer(), "slow_server scratch-OST0003");
}

TEST(Lustre, AWaitThatHangsIsLaidToTheTargetThatHoldsCalls) {
  OnParallelMount mount{.targets = {ost_with(3, 2, 1), ost_with(0, 0, 2)}, .hangs = true};
  EXPECT_EQ(mount.answer(), "unresponsive /lustre");
  mount.targets[1].unanswered = kSecond;
  mount.targets[1].unanswered_calls = 2;
  EXPECT_EQ(mount.answer(), "unresponsive scratch-OST0001");
  mount.targets[1].outage = "REPLAY_WAIT";
  EXPECT_EQ(mount.answer(), "recovery scratch-OST0001");
  EXPECT_TRUE(mount.report().findings.empty());

  mount.targets[1].was_evicted = true;
  EXPECT_THAT(mount.verdict().causes[0].evidence, Contains(HasSubstr("has evicted this node")));
  EXPECT_EQ(mount.report().findings.at(0).kind, "lustre_eviction");

  OnParallelMount saving = mount;
  saving.is_checkpoint = true;
  EXPECT_EQ(saving.answer(), "slow_write /lustre");
  EXPECT_THAT(saving.verdict().causes[0].evidence, Contains(HasSubstr("scratch-OST0001")));

  // It is another job that waits for it.
  mount.hangs = false;
  mount.targets[0] = ost_with(10, 100, 1);
  EXPECT_EQ(mount.answer(), "slow_filesystem /lustre");
}

TEST(Lustre, AWaitThatHangsIsNotLaidToQuickCalls) {
  OnParallelMount mount{.targets = {ost_with(3, 2, 1), ost_with(3, 9, 2)}, .hangs = true};
  EXPECT_EQ(mount.answer(), "unresponsive /lustre");
  mount.targets[1] = ost_with(1, 2500, 2);
  EXPECT_EQ(mount.answer(), "slow_server scratch-OST0001");
  mount = {.targets = {mdt_with(1, 150 * kMicrosecond)}, .kind = WaitKind::metadata, .hangs = true};
  EXPECT_EQ(mount.answer(), "unresponsive /lustre");
}

OnParallelMount gpfs_with(std::uint64_t calls, Nanos each_ms, Nanos least_ms = 0) {
  const Nanos all = static_cast<Nanos>(calls) * kMillisecond;
  return {.gpfs = {{kSecond, {{"nsd1", {{calls, all * each_ms}, all * least_ms}}}}}};
}

TEST(Gpfs, EachSideGetsOnlyWhatItSurelyHas) {
  EXPECT_EQ(gpfs_with(10, 1).answer(), "slow_server /lustre");
  EXPECT_EQ(gpfs_with(10, 1).verdict().confidence, Confidence::medium);
  EXPECT_EQ(gpfs_with(10, 90).answer(), "queueing nsd1");
  EXPECT_EQ(gpfs_with(10, 90, 88).answer(), "distance nsd1");
  OnParallelMount lan = gpfs_with(2500, 0);
  lan.each_wait = 400 * kMicrosecond;
  lan.gpfs->nodes.at("nsd1") = {{2500, 750 * kMillisecond}, 250 * kMillisecond};
  EXPECT_EQ(lan.answer(), "distance nsd1");
  // Either many calls in a row for each wait, or readahead.
  EXPECT_EQ(gpfs_with(500, 2).answer(), "slow_filesystem /lustre");
  // Most waits have no call behind them.
  EXPECT_EQ(gpfs_with(1, 1).answer(), "slow_filesystem /lustre");
}

TEST(Gpfs, APortInTroubleIsBlamedOnlyIfItUsesRdma) {
  OnParallelMount mount = gpfs_with(10, 1);
  mount.has_bad_port = true;
  EXPECT_EQ(mount.answer(), "slow_server /lustre");
  mount.gpfs->nodes.at("nsd1").uses_verbs = true;
  EXPECT_EQ(mount.answer(), "rdma mlx5_0");
}

TEST(ParallelMounts, ThatTellNothingSaySo) {
  for (const auto& [type, words] :
       {std::pair("wekafs", "WEKA"), std::pair("beegfs", "beegfs-net")}) {
    Play play = starved_by(on_file(WaitKind::read, kRemote));
    play.finish_frame = [name = type](Frame& frame, int) { frame.mounts.at(kRemote).type = name; };
    EXPECT_THAT(only_job(play).verdict.causes.at(0).evidence, Contains(HasSubstr(words)));
  }
}

}  // namespace
}  // namespace whystall
