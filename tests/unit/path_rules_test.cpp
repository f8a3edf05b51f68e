#include <fmt/core.h>
#include <gmock/gmock.h>

#include "path/rules/checks.h"
#include "path/rules/judge.h"
#include "path/rules/odds.h"
#include "path/rules/tally.h"
#include "support/fixtures.h"

namespace whystall {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

struct Row {
  std::string address;
  double percent = 0;
  double ms = 0.1;
};

Path route(const std::vector<Row>& rows, std::uint64_t sent = 1000) {
  Path path;
  for (const auto& [address, percent, ms] : rows) {
    path.hops.push_back({{address},
                         static_cast<int>(path.hops.size()) + 1,
                         sent,
                         address.empty() ? 1 : percent / 100});
    if (!address.empty()) path.hops.back().mean = path.hops.back().best = ms / 1000;
  }
  path.reached = !rows.back().address.empty();
  return path;
}

PathReport from_file(std::vector<Path> paths, std::string source = "A") {
  std::string target = paths[0].hops.back().address;
  return {.tool = "mtr",
          .file = "f",
          .source = std::move(source),
          .target = std::move(target),
          .paths = std::move(paths)};
}

// Four flows on each path.
PathReport with_flows(std::vector<Path> paths, FlowId next = 1) {
  for (Path& path : paths) {
    while (path.flows.size() < 4) path.flows.push_back(next++);
  }
  return from_file(std::move(paths));
}

std::vector<std::string> said(const PathJudgement& judgement) {
  std::vector<std::string> lines;
  lines.reserve(judgement.findings.size());
  for (const PathFinding& f : judgement.findings) {
    lines.push_back(fmt::format("{} {} {}>{}{}", name_of(f.severity), name_of(f.kind), f.from, f.to,
                                f.placed ? "" : "?"));
  }
  return lines;
}

std::vector<std::string> said_of(const std::vector<Row>& rows, std::uint64_t sent = 1000,
                                 const PathRules& rules = {}) {
  return said(judge_path(from_file({route(rows, sent)}), rules));
}

TEST(PathRules, LossCountsOnlyIfItCarriesOn) {
  EXPECT_THAT(said_of({{"a"}, {"b"}, {"c", 5}, {"T", 4}}), ElementsAre("critical loss b>c"));
  EXPECT_THAT(said_of({{"a"}, {"b"}, {"c", 0.8}, {"T", 0.7}}), ElementsAre("warning loss b>c"));
  EXPECT_THAT(said_of({{"a"}, {"b"}, {"c", 0.08}, {"T", 0.08}}, 20000),
              ElementsAre("info loss b>c"));
  EXPECT_THAT(said_of({{"a"}, {"b"}, {"c", 5}, {"T", 4}}, 1000, {.loss_critical = 0.1}),
              ElementsAre("warning loss b>c"));
  EXPECT_THAT(said_of({{"a"}, {"b", 60}, {"c"}, {"T"}}), ElementsAre("info icmp_rate_limit >b"));
  EXPECT_THAT(said_of({{"a"}, {""}, {"c"}, {"T"}}), ElementsAre("info silent_hop >"));
}

TEST(PathRules, ALimitedOrSilentHopWidensThePlace) {
  EXPECT_THAT(said_of({{"a"}, {"b", 60}, {"c", 5}, {"T", 5}}),
              ElementsAre("critical loss a>c?", "info icmp_rate_limit >b"));
  EXPECT_THAT(said_of({{"a"}, {""}, {"c", 5}, {"T", 5}}), Contains("critical loss a>c?"));
}

TEST(PathRules, AStrayLossAtTheTargetDoesNotMakeALimitReal) {
  for (const auto& [limited, stray, sent] :
       {std::tuple(15., 1., 100U), std::tuple(70., 10., 10U)}) {
    EXPECT_FALSE(judge_path(from_file({route({{"a"}, {"b", limited}, {"T", stray}}, sent)}), {})
                     .has_problem());
  }
  EXPECT_THAT(said_of({{"a"}, {"b", 67}, {"T", 67}}, 3), ElementsAre("info loss a>b?"));
}

TEST(PathRules, ARowWithSeveralRespondersNamesNoLink) {
  PathReport report = from_file({route({{"a"}, {"s1"}, {"l", 9}, {"T", 9}})});
  report.paths[0].hops[1].others = {{"s2"}};
  EXPECT_THAT(said(judge_path(report, {})), ElementsAre("critical loss s1>l?"));
}

TEST(PathRules, OppositeReportsShowOneCableOnceAndStrangersStayApart) {
  const PathReport there =
      from_file({route({{"10.0.1.1"}, {"10.1.1.1"}, {"10.1.2.2", 9}, {"10.0.2.2", 9}})});
  const PathReport back =
      from_file({route({{"10.0.2.1"}, {"10.1.2.1", 9}, {"10.1.1.2", 9}, {"10.0.1.2", 9}})}, "B");
  EXPECT_EQ(explain_paths({there, back}, {}).judgement.findings.size(), 1U);

  const PathReport vague = from_file({route({{"10.0.1.1"}, {"10.1.1.1"}, {"10.0.2.2", 9}})});
  const PathReport stranger =
      from_file({route({{"10.0.2.1", 9}, {"10.1.1.2", 9}, {"10.0.1.77", 9}})}, "C");
  EXPECT_EQ(explain_paths({vague, stranger}, {}).judgement.findings.size(), 2U);
}

TEST(PathRules, HeavyLossOfAnotherProtocolIsNotHiddenByALimit) {
  PathReport report = from_file({route({{"a"}, {"T", 99}})});
  report.rate_checks = {{"T", {1000, 990}, 10, {400, 399}, 1, true}};
  report.protocol_checks = {{Protocol::tcp, {128, 50}, 16}};
  EXPECT_THAT(said(judge_path(report, {})), Contains("critical loss >T?"));
}

// Or else the check of a rate is no faster for the flows that do get through.
TEST(PathRules, ProbesIntoABlackHoleCountTowardsTheUsualRate) {
  std::vector<Path> paths{route({{"a"}, {"b"}, {"T"}}), route({{"a"}, {"c"}})};
  paths[0].reached = paths[1].reached = true;
  const std::uint64_t each = paths[0].hops[0].sent;
  EXPECT_EQ(probes_with({3}, paths), each);
  paths[1].reached = false;
  EXPECT_EQ(probes_with({3}, paths), 2 * each);
  EXPECT_EQ(probes_with({1, 3}, paths), 4 * each);
}

TEST(PathRules, TwoLossyLinksAreBothNamed) {
  EXPECT_THAT(said_of({{"a"}, {"b", 2}, {"c", 2}, {"d", 12}, {"T", 12}}),
              testing::UnorderedElementsAre("critical loss a>b", "critical loss c>d"));
}

TEST(PathRules, TooFewProbesAreSaidToBe) {
  const PathJudgement two_lost =
      judge_path(from_file({route({{"a"}, {"b", 10}, {"T", 10}}, 10)}), {});
  EXPECT_THAT(said(two_lost), ElementsAre("info loss a>b?"));
  EXPECT_THAT(two_lost.findings[0].text, HasSubstr("too few"));
  EXPECT_THAT(judge_path(from_file({route({{"a"}, {"T"}}, 10)}), {}).notes,
              ElementsAre(HasSubstr("below 30%")));
  EXPECT_THAT(judge_path(from_file({route({{"a"}, {"T"}}, 3000)}), {}).notes, IsEmpty());
}

TEST(PathRules, LossAtTheTargetAloneTakesACheckToSettle) {
  PathReport report = from_file({route({{"a"}, {"b"}, {"T", 10}})});
  EXPECT_THAT(said(judge_path(report, {})), ElementsAre("warning loss b>T?"));
  EXPECT_THAT(judge_path(report, {}).findings[0].text, HasSubstr("cannot tell"));

  report.rate_checks = {{"T", {1000, 100}, 10, {400, 310}, 1, true}};
  EXPECT_THAT(said(judge_path(report, {})), ElementsAre("info icmp_rate_limit >T"));
  report.rate_checks[0].fast.lost = 44;
  EXPECT_THAT(said(judge_path(report, {})), ElementsAre("critical loss b>T?"));
  // A limit that only the check reached is not what lost the others.
  report.rate_checks[0].fast.lost = 200;
  EXPECT_EQ(nature_of_loss(report, "T"), LossNature::steady_share);
}

TEST(PathRules, CleanFlowsClearTheLinksThatTheyCross) {
  PathReport report =
      with_flows({route({{"a", 90}, {"s1", 5}, {"T", 5}}), route({{"a", 90}, {"s2"}, {"T"}})});
  EXPECT_THAT(said(judge_path(report, {})),
              ElementsAre("critical loss a>s1", "info icmp_rate_limit >a"));
}

TEST(PathRules, SourcesThatLoseOnSeveralLinksOutOfOneDeviceNameIt) {
  const Explanation together =
      explain_paths({from_file({route({{"l1"}, {"s"}, {"l3", 5}, {"T", 5}})}),
                     from_file({route({{"l2"}, {"s"}, {"l4", 5}, {"U", 5}})}, "B"),
                     from_file({route({{"l1"}, {"s2"}, {"l4"}, {"U"}})})},
                    {});
  EXPECT_THAT(said(together.judgement), ElementsAre("critical loss s>"));
}

TEST(PathRules, OnlyALatencyStepThatPersistsCounts) {
  EXPECT_THAT(said_of({{"a"}, {"b", 0, 40}, {"c"}, {"T"}}), IsEmpty());
  EXPECT_THAT(said_of({{"a"}, {"b", 0, 40}, {"c", 0, 41}, {"T", 0, 40}}),
              ElementsAre("warning latency_step a>b"));
  EXPECT_THAT(said_of({{"a"}, {"b", 0, 90}, {"c", 0, 9}, {"T", 0, 9}}),
              ElementsAre("warning latency_step a>c?"));
  EXPECT_THAT(said_of({{"a"}, {"b"}, {"c", 0, 40}, {""}}), ElementsAre("warning unreachable c>?"));
}

TEST(PathRules, ASlowFirstHopNeedsTheLaterOnesToBearItOut) {
  EXPECT_THAT(said_of({{"a", 0, 3}, {"b", 0, 3}, {"T", 0, 3.2}}),
              ElementsAre("warning slow_first_hop A>a"));
  EXPECT_THAT(said_of({{"a", 0, 3}, {"b", 0, 0.2}, {"T", 0, 0.3}}), IsEmpty());
}

TEST(PathRules, ALoopAndABlackHoleAreCritical) {
  PathReport loop = from_file({route({{"a"}, {"b"}, {"a"}, {"b"}, {"a"}, {"b"}, {""}})});
  loop.paths.push_back(route({{"a"}, {"T"}}));
  EXPECT_THAT(judge_path(loop, {}).findings.at(0).text, HasSubstr("loop"));
  const PathReport hole =
      with_flows({route({{"a"}, {"s1"}, {"l"}, {"T"}}), route({{"a"}, {"s2"}, {"l"}, {"T"}}),
                  route({{"a"}, {"s3"}, {""}})});
  EXPECT_THAT(said(judge_path(hole, {})), ElementsAre("critical unreachable s3>l"));
}

TEST(PathRules, MoreThanTwiceTheBaselineIsFlagged) {
  const auto against = [](double before, double now) {
    return said(
        judge_path(from_file({route({{"a", 0, 0.01}, {"b", 0, now}, {"T", 0, now}})}), {},
                   {from_file({route({{"a", 0, 0.01}, {"b", 0, before}, {"T", 0, before}})})}));
  };
  EXPECT_THAT(against(0.4, 0.9), ElementsAre("warning above_baseline a>b"));
  EXPECT_THAT(against(0.4, 0.7), IsEmpty());
  EXPECT_THAT(against(0.02, 0.08), IsEmpty());
}

TEST(PathRules, AChangedRouteIsToldFromAnotherAlternative) {
  const auto via = [](const char* spine) { return route({{"a"}, {spine}, {"T"}}); };
  const std::vector baseline{with_flows({via("s1"), via("s2"), via("s3"), via("s4")})};
  EXPECT_THAT(said(judge_path(from_file({via("s3")}), {}, baseline)), IsEmpty());
  EXPECT_THAT(
      said(judge_path(with_flows({via("s4"), via("s3"), via("s2"), via("s1")}), {}, baseline)),
      IsEmpty());
  EXPECT_THAT(said(judge_path(from_file({via("s9")}), {}, baseline)),
              ElementsAre("warning route_change a>s9"));
  EXPECT_THAT(
      said(judge_path(with_flows({via("s1"), via("s2"), via("s3"), via("s3")}), {}, baseline)),
      ElementsAre("warning route_change a>s4"));
}

TEST(PathRules, ASpineThatOtherFlowsHappenToMissIsNoChange) {
  const auto via = [](const char* spine) { return route({{"a"}, {spine}, {"T"}}); };
  const std::vector baseline{with_flows({via("s1"), via("s2"), via("s3"), via("s4")})};
  EXPECT_THAT(
      said(judge_path(with_flows({via("s1"), via("s2"), via("s3"), via("s3")}, 100), {}, baseline)),
      IsEmpty());
}

TEST(PathRules, AFlowWhoseSpineNeverAnsweredDoesNotMoveTheBlame) {
  PathReport report =
      with_flows({route({{"a"}, {"s1", 97}, {"T", 5}}), route({{"a"}, {"s2", 97}, {"T"}}),
                  route({{"a"}, {""}, {"T", 6}})});
  EXPECT_THAT(judge_path(report, {}).findings.at(0).text, HasSubstr("They include s1"));
}

TEST(PathRules, TheTwoEndsOfALinkAreKnownByTheirSubnet) {
  const auto both_ways = [](const char* spine, const char* leaf) {
    return said(
        explain_paths(
            {from_file({route({{"10.8.1.1"}, {"10.0.0.1"}, {"10.0.0.8"}, {"10.8.2.2"}})}, "one"),
             from_file({route({{"10.8.2.1"}, {spine}, {leaf}, {"10.8.1.2"}})}, "two")},
            {})
            .judgement);
  };
  EXPECT_THAT(both_ways("10.0.0.9", "10.0.0.0"), IsEmpty());
  EXPECT_THAT(both_ways("10.0.0.13", "10.0.0.4"), ElementsAre(HasSubstr("asymmetric")));
}

TEST(Odds, AgreeWithFishersExactTest) {
  EXPECT_NEAR(chance_of_gap({10, 5}, {10, 0}), 252.0 / 15504, 1e-9);
  EXPECT_NEAR(chance_of_gap({10, 7}, {10, 2}), 0.03489, 1e-5);
  EXPECT_EQ(chance_of_gap({10, 2}, {10, 7}), 1);
}

// Eight flows for thirty rounds. `spine` says who answers at the second hop; empty for nobody.
Tally tally_of(const std::function<std::string(int flow, int round)>& spine) {
  Tally tally;
  for (int round = 0; round < 30; ++round) {
    for (FlowId flow = 0; flow < 8; ++flow) {
      const std::string middle = spine(flow, round);
      tally.add({round, flow, 1, Answer::expired, "a", 100});
      tally.add({round, flow, 2, middle.empty() ? Answer::none : Answer::expired, middle, 200});
      tally.add({round, flow, 3, Answer::reached, "T", 300});
    }
  }
  return tally;
}

TEST(Tally, AFlowThatALimitSkippedStaysOnItsPathButASilentSwitchIsItsOwn) {
  EXPECT_EQ(tally_of([](int flow, int round) { return flow < 5 && round == flow ? "s" : ""; })
                .paths()
                .size(),
            1U);
  EXPECT_EQ(tally_of([](int flow, int) { return flow < 5 ? "s" : ""; }).paths().size(), 2U);
}

TEST(Tally, AMoveIsToldFromSprayedPackets) {
  const Tally moved =
      tally_of([](int flow, int round) { return flow == 0 && round > 20 ? "new" : "old"; });
  ASSERT_EQ(moved.moves().size(), 1U);
  EXPECT_EQ(moved.moves()[0].after, "new");

  RandomText random;
  const Tally sprayed = tally_of([&](int, int) { return random.below(2) == 0 ? "x" : "y"; });
  EXPECT_THAT(sprayed.moves(), IsEmpty());
  ASSERT_EQ(sprayed.paths().size(), 1U);
  EXPECT_EQ(sprayed.paths()[0].hops[1].others.size(), 1U);
}

}  // namespace
}  // namespace whystall
