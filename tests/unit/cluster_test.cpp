#include <gmock/gmock.h>

#include <fmt/core.h>

#include "cluster/rules/judge.h"

namespace whystall {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// Node nN hangs on leafN, and three leaves on two spines. Every node probes every other.
class SmallCluster : public testing::Test {
 protected:
  void build(bool unnumbered = false) {
    facts = {.window = 100 * kSecond, .recent = 20 * kSecond};
    const auto at = [&](int spine, int leaf, bool is_spine) {
      if (unnumbered)
        return is_spine ? fmt::format("10.8.0.{}", spine) : fmt::format("10.9.0.{}", leaf);
      return fmt::format("10.{}.{}.{}", spine, leaf, is_spine ? 1 : 2);
    };
    for (int n = 1; n <= 3; ++n) {
      const std::string leaf = fmt::format("leaf{}", n);
      facts.nodes[node(n)] = {node(n), {address(n)}, true, true, true, true};
      add_port({leaf, "host"}, {node(n), "eth0"}, fmt::format("10.0.{}.1", n));
      for (int s = 1; s <= 2; ++s) {
        const std::string spine = fmt::format("spine{}", s);
        add_port({leaf, spine}, {spine, leaf}, at(s, n, false));
        add_port({spine, leaf}, {leaf, spine}, at(s, n, true));
        for (const int far : {n % 3 + 1, (n + 1) % 3 + 1}) {
          const ProbedPathKey key{
              node(n), address(far),
              fmt::format("10.0.{}.1 {} {}", n, at(s, n, true), at(s, far, false))};
          facts.paths[key].sent = {1000, 200};
          routes[{n, s, far}] = key;
        }
      }
    }
  }
  void SetUp() override { build(); }

  static std::string node(int n) { return fmt::format("n{}", n); }
  static std::string address(int n) { return fmt::format("10.0.{}.2", n); }

  void add_port(const PortKey& key, const PortKey& far, const std::string& own) {
    facts.ports[key] = {true, 20, 100, {}, true, {{far.device, far.interface}}, {own}};
    facts.switches_counting_errors.insert(key.device);
  }
  void run_job(const std::string& id, int n, double stall = 0, const std::string& hop = "endpoint",
               const std::string& source = "/data") {
    const double seconds = 100 * stall;
    facts.jobs[id][node(n)] = {
        .watched = 100,
        .ranks = {{std::to_string(n), seconds}},
        .hops = {{hop, seconds}},
        .reasons = {{hop == "endpoint" ? "slow_server" : "queueing", seconds}},
        .sources = {{source, seconds}},
        .runs_now = true,
        .recent_rank = std::to_string(n),
        .recent_stall_ratio = stall};
    facts.nodes[node(n)].sources_read.insert(source);
  }
  // 0 for any leaf.
  void lose(int from, int spine, int to, Rise lost = {30, 6}) {
    for (const auto& [route, key] : routes) {
      if ((from == 0 || route[0] == from) && route[1] == spine && (to == 0 || route[2] == to))
        facts.paths[key].lost = lost;
    }
  }
  void count_errors(const PortKey& key, Rise errors = {500, 100}) {
    facts.ports[key].errors["symbol"] = errors;
  }
  void retransmit(int n, double lately = 1) {
    facts.nodes[node(n)].troubled_nics["mlx5_0"].findings["rdma_loss"] = {1, lately};
  }
  void hurt_a_job() {
    for (const int n : {1, 2}) {
      run_job("job", n);
      retransmit(n);
    }
  }

  std::vector<std::string> judged(const ClusterRules& rules = {}) {
    report = judge_cluster(facts, rules).value();
    std::vector<std::string> lines;
    lines.reserve(report.findings.size());
    for (const ClusterFinding& finding : report.findings) {
      lines.push_back(fmt::format(
          "{} {} {}",
          finding.course == Course::active ? name_of(finding.severity) : name_of(finding.course),
          finding.kind, finding.subject));
    }
    return lines;
  }

  ClusterFacts facts;
  std::map<std::array<int, 3>, ProbedPathKey> routes;
  ClusterReport report;
};

TEST_F(SmallCluster, AFewLostProbesAreHealthy) {
  run_job("job", 1, 0.02);
  lose(1, 1, 2, {2, 1});
  EXPECT_THAT(judged(), IsEmpty());
  EXPECT_EQ(report.status(), "healthy");
}

TEST_F(SmallCluster, ProbesTellTheBadPortFromANoisierOneOnTheSamePaths) {
  for (const bool unnumbered : {false, true}) {
    build(unnumbered);
    hurt_a_job();
    lose(1, 2, 0);
    count_errors({"spine2", "leaf1"});
    count_errors({"leaf2", "spine2"}, {9000, 900});
    count_errors({"spine1", "leaf3"});
    EXPECT_THAT(judged(),
                ElementsAre("critical bad_port spine2 leaf1", "warning port_errors leaf2 spine2",
                            "info port_errors spine1 leaf3"));
    EXPECT_THAT(
        report.findings[0].advice,
        HasSubstr("disable port leaf1 on spine2, so that its traffic moves to 1 other uplink"));
  }
}

TEST_F(SmallCluster, OneCableIsOneFindingAndANodesOnlyLinkIsNotToBeDisabled) {
  hurt_a_job();
  count_errors({"spine2", "leaf1"});
  count_errors({"leaf1", "spine2"}, {50, 10});
  EXPECT_THAT(judged(), ElementsAre("critical bad_port spine2 leaf1"));
  build();
  hurt_a_job();
  count_errors({"leaf1", "host"});
  EXPECT_THAT(judged(), ElementsAre("critical bad_port leaf1 host"));
  EXPECT_THAT(report.findings[0].advice, testing::StartsWith("drain n1"));
}

TEST_F(SmallCluster, LldpMayNameAPortByAnAliasThatIsAnothersName) {
  const std::map<std::string, std::string> aliases{{"spine1", "spine2"}, {"spine2", "etp2"}};
  for (const auto& [port, alias] : aliases) {
    facts.ports[{"leaf1", port}].aliases = {alias};
    facts.ports[{port, "leaf1"}].neighbours[0].port = alias;
  }
  hurt_a_job();
  count_errors({"spine1", "leaf1"});
  count_errors({"leaf1", "spine1"}, {50, 10});
  EXPECT_THAT(judged(), ElementsAre("critical bad_port spine1 leaf1"));
  EXPECT_THAT(report.findings[0].evidence,
              testing::Contains("LLDP shows its cable to lead to leaf1 spine1"));
}

TEST_F(SmallCluster, ASwitchWithNoAddressIsMissedOnlyIfAHopIsNobodys) {
  run_job("job", 1);
  facts.ports[{"bridge", "p1"}].neighbours = {{"printer", "eth0"}};
  facts.switches_counting_errors.insert("bridge");
  judged();
  EXPECT_THAT(report.missing, IsEmpty());
  for (const char* leaf : {"leaf1", "leaf2", "leaf3"}) facts.ports[{"spine2", leaf}].addresses = {};
  judged();
  ASSERT_EQ(report.missing.size(), 1U);
  EXPECT_THAT(report.missing[0].why, HasSubstr("none is known of bridge and spine2"));
}

TEST_F(SmallCluster, AFewErrorsBesideThousandsAreNotBlamed) {
  hurt_a_job();
  run_job("ended", 1);
  facts.jobs["ended"]["n1"].runs_now = false;
  count_errors({"leaf1", "host"}, {9000, 900});
  count_errors({"spine1", "leaf1"}, {5, 1});
  EXPECT_THAT(judged(),
              ElementsAre("critical bad_port leaf1 host", "warning port_errors spine1 leaf1"));
  EXPECT_THAT(report.findings[0].jobs, ElementsAre("job"));
}

TEST_F(SmallCluster, ADeadNodeLinkOrADeadJobIsNoRecovery) {
  count_errors({"leaf3", "host"}, {500, 0});
  facts.ports[{"leaf3", "host"}].up = false;
  count_errors({"spine1", "leaf1"}, {500, 0});
  for (const int n : {1, 2}) {
    run_job("job", n);
    retransmit(n, 0);
    facts.jobs["job"][node(n)].runs_now = false;
  }
  EXPECT_THAT(judged(),
              ElementsAre("warning port_errors leaf3 host", "recovered bad_port spine1 leaf1"));
  EXPECT_THAT(report.findings[1].text, testing::EndsWith("job has ended"));
  facts.nodes["n1"].sees_rdma = false;
  EXPECT_THAT(judged(), testing::Contains("critical bad_port spine1 leaf1"));
}

TEST_F(SmallCluster, LossAndPartitionsShowForAJobThatOnlyCrossesThem) {
  for (const int n : {1, 2}) run_job("job", n);
  lose(1, 2, 0);
  facts.silent_pairs = {{"n2", address(3)}};
  facts.nodes_seeing_spray = 1;
  EXPECT_THAT(judged({.job = "job"}),
              ElementsAre("critical lossy_link 10.2.1.1", "warning unreachable_peer n2"));
  EXPECT_THAT(report.notes, IsEmpty());
}

TEST_F(SmallCluster, TheNodeThatStallsNowIsTheStragglerAndLoadersOnAllNodesMakeNone) {
  run_job("job", 1, 0.3, "endpoint", "sda");
  run_job("job", 2, 0.08, "endpoint", "sda");
  facts.jobs["job"]["n1"].recent_stall_ratio = 0;
  facts.jobs["job"]["n2"].recent_stall_ratio = 0.4;
  EXPECT_THAT(judged(), ElementsAre("critical straggler n2"));
  for (const int n : {1, 2}) {
    run_job("job", n, 0.3, "endpoint", "sda");
    JobOnNode& part = facts.jobs["job"][node(n)];
    part.ranks.insert({{"idle", 0}, {"idle too", 0}});
    part.watched *= 3;
  }
  EXPECT_THAT(judged(), ElementsAre("warning stalled_job job"));
}

TEST_F(SmallCluster, WithAdaptiveRoutingCleanProbesClearNoPort) {
  hurt_a_job();
  lose(1, 2, 0);
  count_errors({"spine2", "leaf1"});
  count_errors({"spine1", "leaf2"});
  EXPECT_THAT(judged({.adaptive_routing = true}),
              ElementsAre("critical bad_port spine2 leaf1", "critical bad_port spine1 leaf2"));
  EXPECT_THAT(report.notes, ElementsAre(HasSubstr("no one path")));
}

TEST_F(SmallCluster, RecoveryIsClaimedOnlyFromDataThatShowsIt) {
  hurt_a_job();
  lose(1, 2, 0, {30, 0});
  count_errors({"spine2", "leaf1"}, {500, 0});
  facts.ports[{"spine2", "leaf1"}].up = false;
  EXPECT_THAT(judged(),
              ElementsAre("warning rdma_loss n1 and n2", "recovering bad_port spine2 leaf1"));
  for (const int n : {1, 2}) retransmit(n, 0);
  EXPECT_THAT(judged(), ElementsAre("recovered bad_port spine2 leaf1"));
  facts.nodes["n1"].reports_now = false;
  EXPECT_THAT(judged(), ElementsAre("recovering bad_port spine2 leaf1"));
  facts.nodes["n1"].reports_now = true;
  facts.ports[{"spine2", "leaf1"}].up.reset();
  facts.ports[{"spine2", "leaf1"}].errors_are_current = false;
  EXPECT_THAT(judged(), ElementsAre("critical bad_port spine2 leaf1"));
}

TEST_F(SmallCluster, TheLinksThatFailingPathsShareAreFoundWithNoSwitchData) {
  facts.ports.clear();
  lose(0, 1, 3);
  lose(1, 2, 0, {90, 18});
  EXPECT_THAT(judged(),
              ElementsAre("critical lossy_link 10.2.1.1", "critical lossy_link 10.1.3.2"));
  EXPECT_EQ(report.missing.size(), 2U);
}

TEST_F(SmallCluster, ASinglePathLeavesItsHopsInDoubt) {
  std::erase_if(facts.paths, [&](const auto& entry) { return entry.first != routes[{1, 1, 2}]; });
  facts.paths.begin()->second.lost = {30, 6};
  ASSERT_EQ(judged().size(), 1U);
  EXPECT_THAT(report.findings[0].evidence.back(), HasSubstr("may be there instead"));
  EXPECT_EQ(report.findings[0].port, PortKey());
}

TEST_F(SmallCluster, ReturnLossIsToldUnlessTheMembersOwnProbesExplainIt) {
  facts.paths[routes[{2, 1, 1}]].lost_returning = {30, 6};
  EXPECT_THAT(judged(), ElementsAre("warning return_loss n2"));
  lose(1, 2, 0);
  EXPECT_THAT(judged(), ElementsAre("critical lossy_link 10.2.1.1"));
}

TEST_F(SmallCluster, UplinksAreUnevenOnlyIfBusyAndUpAndEquallyFast) {
  PortFacts& port = facts.ports[{"leaf1", "spine1"}];
  PortFacts& other = facts.ports[{"leaf1", "spine2"}];
  facts.ports[{"spine1", "leaf2"}].sending = facts.ports[{"leaf1", "host"}].sending = 99;
  EXPECT_THAT(judged(), IsEmpty());
  port.sending = 70;
  EXPECT_THAT(judged(), ElementsAre("warning uneven_uplinks leaf1"));
  port.line_rate = 400;
  EXPECT_THAT(judged(), IsEmpty());
  other.sending = 0;
  other.up = false;
  EXPECT_THAT(judged(), IsEmpty());
  other.up = true;
  port.sending = 8;
  EXPECT_THAT(judged(), IsEmpty());
}

TEST_F(SmallCluster, ASlowServerIsToldFromOneBadNode) {
  run_job("a", 1, 0.5, "network");
  run_job("b", 1, 0.4, "network");
  run_job("c", 2, 0.01);
  EXPECT_THAT(judged(), ElementsAre("critical slow_node n1"));
  run_job("c", 2, 0.5, "network");
  EXPECT_THAT(judged(), ElementsAre("critical slow_storage /data"));
  EXPECT_THAT(judged({.job = "c"}), ElementsAre("critical slow_storage /data"));
  EXPECT_THAT(judged({.job = "d"}), IsEmpty());
  EXPECT_TRUE(report.has_failure());
}

TEST_F(SmallCluster, MountsOfOneServerAreOneSourceButDisksOfOneNameAreNot) {
  for (const int n : {1, 2}) {
    run_job(node(n), n, 0.5, "endpoint", "/mnt/" + node(n));
    facts.nodes[node(n)].nfs_servers["/mnt/" + node(n)] = "10.5.0.1:2049";
  }
  EXPECT_THAT(judged(), ElementsAre("critical slow_storage 10.5.0.1:2049"));
  build();
  for (const int n : {1, 2}) run_job("process/7", n, 0.5, "endpoint", "nvme0n1");
  EXPECT_THAT(judged(), ElementsAre("warning stalled_job process/7 on n1",
                                    "warning stalled_job process/7 on n2"));
}

TEST_F(SmallCluster, AStragglerCostsEveryRankUnlessItsGpuHidesTheWait) {
  for (const int n : {1, 2, 3}) run_job("wide", n, n == 2 ? 0.4 : 0, "endpoint", "sda");
  run_job("narrow", 1, 0.9, "endpoint", "sda");
  EXPECT_THAT(judged(), ElementsAre("critical straggler n2", "warning stalled_job narrow"));
  EXPECT_EQ(report.jobs[0].id, "wide");
  EXPECT_DOUBLE_EQ(report.jobs[0].gpu_lost_seconds, 120);
  facts.jobs["wide"]["n2"].gpu_lost = 2;
  EXPECT_THAT(judged(), ElementsAre("warning stalled_job narrow"));
}

TEST_F(SmallCluster, RanksThatStallByTurnsLoseTheUnionOfTheirStalls) {
  JobOnNode& part = facts.jobs["job"]["n1"];
  part = {.watched = 800, .runs_now = true, .recent_rank = "0", .recent_stall_ratio = 0.05};
  for (int rank = 0; rank < 8; ++rank) part.ranks[std::to_string(rank)] = 5;
  EXPECT_THAT(judged(), IsEmpty());  // all that an older agent can tell

  part.time = {{"input", 37}, {"compute", 63}};
  part.recent_input_ratio = 0.37;
  EXPECT_THAT(judged(), ElementsAre("warning stalled_job job"));
  EXPECT_THAT(report.findings[0].text, HasSubstr("waits 37%"));
  EXPECT_DOUBLE_EQ(report.jobs[0].worst.stall_ratio, 0.05);
  EXPECT_NEAR(report.jobs[0].gpu_lost_seconds, 8 * 37, 0.01);

  run_job("job", 2, 0.3);
  EXPECT_THAT(judged(), ElementsAre("warning stalled_job job"));
  EXPECT_THAT(report.findings[0].text, HasSubstr("at least 37%"));
  run_job("job", 2, 0.01);
  EXPECT_THAT(judged(), ElementsAre("critical straggler n1"));
  EXPECT_EQ(report.findings[0].text, "n1 holds up job");
}

TEST_F(SmallCluster, EveryLossCountsButWaitingForOtherRanksIsNone) {
  for (const int n : {1, 2}) run_job("job", n);
  facts.jobs["job"]["n1"].time = {{"other_ranks", 40}, {"compute", 60}};
  auto& time = facts.jobs["job"]["n2"].time;
  EXPECT_THAT(judged(), IsEmpty());
  time = {{"checkpoint", 40}, {"compute", 60}};
  EXPECT_THAT(judged(), ElementsAre("warning slow_checkpoint job"));
  time = {{"checkpoint", 20}, {"unexplained", 20}, {"compute", 60}};
  EXPECT_THAT(judged(), ElementsAre("warning slow_checkpoint job", "warning lost_time job"));
  time = {{"input", 4}, {"checkpoint", 4}, {"overhead", 4}, {"compute", 88}};
  EXPECT_THAT(judged(), ElementsAre("warning lost_time job"));
  EXPECT_THAT(report.findings[0].nodes, ElementsAre("n2"));
}

TEST_F(SmallCluster, AStallThatHasJustBegunShowsAndOneThatIsOverIsNoProblem) {
  run_job("job", 1, 0.05);
  facts.jobs["job"]["n1"].recent_stall_ratio = 0.25;
  EXPECT_THAT(judged(), ElementsAre("warning stalled_job job"));
  run_job("job", 1, 0.5);
  facts.jobs["job"]["n1"].recent_stall_ratio = 0;
  EXPECT_THAT(judged(), ElementsAre("recovered stalled_job job"));
  facts.failures.push_back({"recent stalls", "the query failed", "", true});
  EXPECT_THAT(judged(), ElementsAre("warning stalled_job job"));
}

}  // namespace
}  // namespace whystall
