#include <gmock/gmock.h>

#include "gnmi/endings.h"
#include "support/gnmi_bench.h"

namespace whystall::gnmi {
namespace {

constexpr int kCodeCancelled = 1, kCodeNotFound = 5, kCodeUnavailable = 14;
constexpr std::size_t kOpenconfigGroups = 7;

std::string some_traffic() {
  return update_of("/interfaces/interface[name=a]/state/counters", "/in-octets", as_text("1"));
}

void tick(Bench& bench) { bench.run_until(bench_time + 1); }

TEST(GnmiSession, AGroupStartsOnceTheLastHasBeenAnsweredRefusedOrWaitedFor) {
  Bench bench({}, Bench::Start::unanswered);
  bench.pass(1);
  ASSERT_EQ(bench.calls.size(), 1U);
  bench.calls[0].receiver(sync_message());
  tick(bench);
  ASSERT_EQ(bench.calls.size(), 2U);
  bench.calls[0].receiver(some_traffic());  // no answer to the second
  bench.pass(1);
  ASSERT_EQ(bench.calls.size(), 2U);
  bench.calls[1].ending = Status{kCodeNotFound};
  tick(bench);
  ASSERT_EQ(bench.calls.size(), 3U);
  bench.pass(2);
  ASSERT_EQ(bench.calls.size(), 4U);
  EXPECT_TRUE(bench.calls[2].is_open);
  EXPECT_EQ(bench.connections.size(), 1U);
}

TEST(GnmiSession, ABusySwitchIsGivenTimeAndAskedAgain) {
  GnmiWarnings warnings;
  Bench bench({}, Bench::Start::unanswered);
  bench.call("errors").ending = Status{kCodeCancelled, "System is busy"};
  bench.run_until(bench_time + 400 * kMillisecond);
  EXPECT_EQ(bench.calls.size(), 1U);
  bench.pass(1);
  bench.send("traffic", some_traffic());
  bench.accept_all();
  EXPECT_EQ(bench.calls.size(), kOpenconfigGroups + 1);
  EXPECT_THAT(bench.shown(kSwitchMetrics.subscription_up),
              testing::Each(testing::Pair(testing::_, 1)));
  EXPECT_THAT(warnings.take(),
              testing::StartsWith("switch 'leaf', group errors: it was busy setting up"));
}

TEST(GnmiSession, NoGroupThatAlwaysFailsOrNeverAnswersKeepsAnotherOut) {
  for (const std::optional<Status>& ending : std::vector<std::optional<Status>>{
           {}, Status{kCodeCancelled}, Status{kCodeNotFound}, Status{kCodeUnavailable}}) {
    Bench bench("defaults: {max_backoff: 1s}", Bench::Start::unanswered);
    const auto play = [&](Nanos seconds) {
      for (const Nanos end = bench_time + seconds * kSecond; bench_time < end; tick(bench)) {
        bench.call("errors").ending = ending;
        for (FakeCall& call : bench.calls) {
          if (call.is_open && &call != &bench.call("errors")) call.receiver(some_traffic());
        }
      }
      Shown groups = bench.shown(kSwitchMetrics.subscription_up);
      std::erase_if(groups, [](const auto& group) { return group.second == 1; });
      return groups;
    };
    EXPECT_EQ(play(3), (Shown{{"errors", 0}}));
    bench.call("lldp").ending = Status{};
    EXPECT_EQ(play(4), (Shown{{"errors", 0}}));
  }
}

TEST(GnmiSession, SonicGetsANewConnectionForEverySubscription) {
  Bench bench("defaults: {profile: sonic}");
  bench.send("link", update_of("", "/PORT_TABLE", as_json("{}")));
  bench.call("lldp").ending = Status{kCodeUnavailable};
  bench.pass(2);
  std::set<std::size_t> used;
  for (const FakeCall& call : bench.calls) used.insert(call.connection);
  EXPECT_EQ(bench.calls.size(), 6U);
  EXPECT_EQ(used.size(), 6U);
}

TEST(GnmiSession, RetriesSpreadOutUpToTheLimitAndWarnOnce) {
  GnmiWarnings warnings;
  Bench bench("defaults: {max_backoff: 16s}", Bench::Start::unanswered);
  while (bench.connections.size() < 12) {
    for (FakeCall& call : bench.calls) call.ending = Status{kCodeUnavailable};
    tick(bench);
  }
  std::set<Nanos> longest_waits;
  for (std::size_t i = 1; i < bench.connections.size(); ++i) {
    const std::size_t first = i * kOpenconfigGroups;
    ASSERT_EQ(bench.calls.at(first).connection, i);
    const Nanos wait = bench.calls[first].started - bench.calls[first - 1].started;
    const Nanos ceiling = std::min(kSecond << (i - 1), 16 * kSecond);
    EXPECT_GE(wait, ceiling / 2);
    EXPECT_LE(wait, ceiling + 200 * kMillisecond);
    if (i > 4) longest_waits.insert(wait);
  }
  EXPECT_GT(longest_waits.size(), 1U);
  EXPECT_EQ(warnings.take(),
            "switch 'leaf': the connection failed or was lost; check the switch, the network to it "
            "and the tls settings\n");
}

TEST(GnmiSession, SilenceEndsAllButAnEmptyGroupOfALiveSwitch) {
  Bench bench({}, Bench::Start::unanswered);
  bench.pass(12);
  const FakeCall& empty = bench.call("lldp");
  const FakeCall& unanswered = bench.call("queues");
  bench.send("lldp", sync_message());
  for (int sample = 0; sample < 6; ++sample) {
    bench.send("traffic", some_traffic());
    bench.pass(10);
  }
  EXPECT_TRUE(empty.is_open);
  EXPECT_FALSE(unanswered.is_open);
  EXPECT_EQ(bench.shown(kSwitchMetrics.up), (Shown{{"", 1}}));
  EXPECT_EQ(bench.connections.size(), 1U);
  bench.pass(26);
  EXPECT_FALSE(empty.is_open);
  EXPECT_EQ(bench.shown(kSwitchMetrics.up), (Shown{{"", 0}}));
  EXPECT_EQ(bench.shown(kSwitchMetrics.bytes), Shown{});
  bench.pass(40);
  EXPECT_GT(bench.connections.size(), 1U);
}

TEST(GnmiSession, GroupsThatTimeOutOneByOneDoNotKeepADeadConnection) {
  GnmiWarnings warnings;
  Bench bench;
  bench.send("errors", some_traffic());
  bench.pass(5);
  bench.send("traffic", some_traffic());
  bench.pass(37);
  ASSERT_EQ(bench.calls.size(), kOpenconfigGroups + 1);
  EXPECT_EQ(bench.calls.back().connection, 1U);
  EXPECT_THAT(warnings.take(), testing::MatchesRegex("switch 'leaf': it sent no data[^\n]*\n"));
}

TEST(GnmiSession, AFloodMustRest) {
  Bench bench;
  int taken = 0;
  FakeCall& call = bench.call("lldp");
  for (; taken < 100'000 && std::exchange(call.wants_message, false); ++taken) call.receiver("");
  EXPECT_THAT(taken, testing::AllOf(testing::Gt(100), testing::Lt(100'000)));
  bench.pass(5);
  EXPECT_TRUE(call.wants_message);
}

TEST(GnmiSession, TheWordsOfASwitchAreNeverRepeated) {
  for (int code = 0; code <= 17; ++code) {
    const Error error = explain_ending({code, "handshake busy at capacity with hunter2"});
    EXPECT_THAT(error.what + error.remedy, testing::Not(testing::HasSubstr("hunter2")));
  }
}

Config two_switches(const std::string& second = {}, const std::string& more = {}) {
  return parse_config(
             "switches: [{name: leaf, address: 'localhost:1'},\n"
             "  {name: b, address: 'localhost:2', profile: cumulus, " +
                 second + "}]\n" + more,
             "c.yml")
      .value();
}

TEST(GnmiReload, OnlyASwitchWhoseSettingsChangedIsConnectedToAgain) {
  const auto leaf = [](const std::string& scale) {
    return "profiles: [{name: cumulus, groups: [{name: link, leaves: [{path: /<interface>, "
           "metric: port_up, scale: " +
           scale + "}]}]}]";
  };
  Config new_password = two_switches();
  new_password.switches[1].credentials.password = "new";
  Config reordered = two_switches();
  std::ranges::reverse(reordered.switches);
  const std::vector<std::tuple<Config, Config, bool>> cases{
      {two_switches(), two_switches({}, "# a comment\ndefaults: {interval: 10s}"), false},
      {two_switches(), reordered, false},
      {two_switches(), two_switches({}, "profiles: [{name: sonic, encoding: json}]"), false},
      {two_switches({}, leaf("1")), two_switches({}, leaf("1")), false},
      {two_switches({}, leaf("1")), two_switches({}, leaf("2")), true},
      {two_switches(), two_switches("interval: 5s"), true},
      {two_switches(), two_switches("tls: {server_name: x}"), true},
      {two_switches(), new_password, true}};
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const auto& [before, after, is_changed] = cases[i];
    Bench bench;
    bench.reload(before);
    bench.accept_all();
    bench.send("traffic", some_traffic());
    bench.reload(after);
    std::vector<std::string> expected{"leaf", "b"};
    if (is_changed) expected.emplace_back("b");
    EXPECT_EQ(bench.connections, expected) << i;
    EXPECT_EQ(bench.shown(kSwitchMetrics.bytes), (Shown{{"a receive", 1}})) << i;
  }
}

TEST(GnmiReload, NothingIsLeftOfOldSettings) {
  Bench bench;
  bench.reload(two_switches("addresses: [swp1=10.0.0.1/31, 'lo = FD00:0::1']"));
  bench.send("traffic", some_traffic());
  EXPECT_EQ(bench.shown(kSwitchMetrics.address), (Shown{{"swp1 10.0.0.1", 1}, {"lo fd00::1", 1}}));
  EXPECT_EQ(bench.shown(kSwitchMetrics.bytes).size(), 1U);

  const std::string fewer = "profiles: [{name: openconfig, groups: [{name: lldp, enabled: no}]}]";
  bench.reload(parse_config(std::string(kOneSwitch) + fewer, "c.yml").value());
  EXPECT_EQ(bench.shown(kSwitchMetrics.bytes), Shown{});
  EXPECT_EQ(bench.shown(kSwitchMetrics.address), Shown{});
  EXPECT_EQ(bench.published(kSwitchMetrics.up).size(), 1U);
  EXPECT_EQ(bench.published(kSwitchMetrics.subscription_up).size(), kOpenconfigGroups - 1);
  EXPECT_EQ(std::ranges::count_if(bench.calls, &FakeCall::is_open), 1);
}

}  // namespace
}  // namespace whystall::gnmi
