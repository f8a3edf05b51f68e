// The shapes of SONiC's messages follow sonic_data_client/ of sonic-net/sonic-gnmi.
#include <gmock/gmock.h>

#include <random>

#include "support/gnmi_bench.h"

namespace whystall::gnmi {
namespace {

class GnmiAliases : public testing::Test {
 protected:
  using Table = std::map<std::string, std::optional<std::string>>;  // aliases by port

  void send_rows(const char* group, const char* path, const std::vector<std::string>& rows) {
    bench->send(group, update_of("", path, as_json(fmt::format("{{{}}}", fmt::join(rows, ",")))));
  }
  void send_table(const Table& table) {
    std::vector<std::string> rows{R"("PortConfigDone": {"count": "2"})"};
    for (const auto& [port, alias] : table) {
      rows.push_back(fmt::format(R"("{}": {{"oper_status": "up"{}}})", port,
                                 alias ? fmt::format(R"(, "alias": "{}")", *alias) : ""));
    }
    send_rows("link", "/PORT_TABLE", rows);
  }
  void send_counts(const Shown& counts) {
    std::vector<std::string> rows;
    for (const auto& [name, count] : counts)
      rows.push_back(fmt::format(R"("{}": {{"SAI_PORT_STAT_IF_IN_OCTETS": "{}"}})", name, count));
    send_rows("traffic", "/COUNTERS/Ethernet*", rows);
  }
  Shown counts() {
    Shown found;
    for (const auto& [labels, series] : bench->published(kSwitchMetrics.bytes))
      found[labels[1]] = series.value;
    bench->run_until(bench_time + 1);
    return found;
  }

  GnmiWarnings warnings;
  std::optional<Bench> bench{"defaults: {profile: sonic}"};
};

TEST_F(GnmiAliases, CountersAndQueuesWaitForTheTableAndTakeItsNames) {
  send_counts({{"etp1", 1}, {"Ethernet68/1", 2}});
  send_rows("queues", "/COUNTERS/Ethernet*/Queues",
            {R"("etp1:3": {"SAI_QUEUE_STAT_BYTES": "5", "SAI_QUEUE_STAT_DROPPED_BYTES": "6"})",
             R"("etp1:3:periodic": {"SAI_QUEUE_STAT_SHARED_WATERMARK_BYTES": "7"})"});
  bench->pass(10);
  EXPECT_EQ(counts(), Shown{});
  EXPECT_EQ(bench->shown(kSwitchMetrics.queue_bytes), Shown{});
  send_table({{"Ethernet0", "etp1"}, {"Ethernet68", "Ethernet68/1"}});
  EXPECT_EQ(counts(), (Shown{{"Ethernet0", 1}, {"Ethernet68", 2}}));
  EXPECT_EQ(bench->shown(kSwitchMetrics.queue_bytes), (Shown{{"Ethernet0 3", 5}}));
  EXPECT_EQ(bench->shown(kSwitchMetrics.alias),
            (Shown{{"Ethernet0 etp1", 1}, {"Ethernet68 Ethernet68/1", 1}}));
  EXPECT_EQ(warnings.take(), "");
}

TEST_F(GnmiAliases, EveryPortGetsItsOwnCountWhateverItsAliasIs) {
  std::mt19937 random(4);
  for (int round = 0; round < 30; ++round) {
    // Aliases are drawn from the ports' own names too, and some ports have none.
    std::vector<std::string> names{"Ethernet0", "Ethernet1", "Ethernet2", "etp1", "etp2"};
    std::ranges::shuffle(names, random);
    Table table{{"Ethernet8", std::nullopt}};
    Shown sent{{"Ethernet8", 8}};
    for (int port = 0; port < 3; ++port) {
      table[fmt::format("Ethernet{}", port)] = names[port];
      sent[names[port]] = port;
    }
    bench.emplace("defaults: {profile: sonic}");
    send_table(table);
    send_counts(sent);
    ASSERT_EQ(counts(),
              (Shown{{"Ethernet0", 0}, {"Ethernet1", 1}, {"Ethernet2", 2}, {"Ethernet8", 8}}));
  }
  EXPECT_EQ(warnings.take(), "");
}

TEST_F(GnmiAliases, AnAliasOfTwoPortsNamesNeither) {
  send_table({{"Ethernet0", "etp1"}, {"Ethernet4", "etp1"}, {"Ethernet8", "etp3"}});
  send_counts({{"etp1", 1}, {"etp3", 3}});
  EXPECT_EQ(counts(), (Shown{{"Ethernet8", 3}}));
  EXPECT_THAT(warnings.take(), testing::HasSubstr("some ports have no counters"));
}

TEST_F(GnmiAliases, NamesOutlastAGapInTheTableButNotTheSwitchsRestart) {
  send_table({{"Ethernet0", "etp1"}});
  send_counts({{"etp1", 1}});
  EXPECT_EQ(counts(), (Shown{{"Ethernet0", 1}}));
  bench->call("link").ending = Status{};
  for (int sample = 2; sample < 8; ++sample) {
    bench->pass(10);
    send_counts({{"etp1", sample}});
    EXPECT_EQ(counts(), (Shown{{"Ethernet0", sample}}));
  }
  for (FakeCall& call : bench->calls) call.ending = Status{};
  EXPECT_EQ(counts(), Shown{});
  bench->pass(2);
  bench->accept_all();
  send_counts({{"etp1", 1}});
  EXPECT_EQ(counts(), Shown{});
}

TEST_F(GnmiAliases, AfterABreakoutTheFrozenCountsOfTheOldPortAreNotTheNewOnes) {
  send_table({{"Ethernet0", "etp1"}, {"Ethernet8", "etp2"}});
  send_counts({{"etp1", 1}, {"etp2", 2}});
  EXPECT_EQ(counts(), (Shown{{"Ethernet0", 1}, {"Ethernet8", 2}}));
  for (int sample = 0; sample < 2; ++sample) {
    send_table({{"Ethernet0", "etp1a"}, {"Ethernet4", "etp1b"}, {"Ethernet8", "etp2"}});
    EXPECT_EQ(counts(), (Shown{{"Ethernet8", 2}}));
  }
  EXPECT_THAT(warnings.take(), testing::MatchesRegex("[^\n]*restart its gNMI service\n"));
  send_counts({{"etp1a", 3}, {"etp1b", 4}});
  EXPECT_EQ(counts(), (Shown{{"Ethernet0", 3}, {"Ethernet4", 4}, {"Ethernet8", 2}}));
}

TEST_F(GnmiAliases, ANewPortWithNoCountersIsToldOfAndAnAliasMayMove) {
  send_table({{"Ethernet0", "Ethernet1/1"}});
  send_counts({{"Ethernet1/1", 1}});
  EXPECT_EQ(counts(), (Shown{{"Ethernet0", 1}}));
  send_table({{"Ethernet0", "Ethernet1/1"}, {"Ethernet4", "Ethernet1/5"}});
  counts();
  EXPECT_THAT(warnings.take(), testing::HasSubstr("restart its gNMI service"));
  send_table({{"Ethernet2", "Ethernet1/1"}});
  EXPECT_EQ(counts(), (Shown{{"Ethernet2", 1}}));
}

TEST_F(GnmiAliases, WithNoTableAnAliasStandsUnlessAPortHasThatNameAndLeavesNoTwin) {
  for (int sample = 0; sample < 4; ++sample) {
    send_counts({{"etp1", 1}, {"Ethernet4", 2}});
    send_rows("lldp", "/LLDP_ENTRY_TABLE", {R"("Ethernet4": {"lldp_rem_sys_name": "n1"})"});
    EXPECT_EQ(counts(), Shown{});
    bench->pass(10);
  }
  EXPECT_EQ(counts(), (Shown{{"etp1", 1}}));
  EXPECT_THAT(warnings.take(), testing::HasSubstr("it gives no port table"));
  send_table({{"Ethernet0", "etp1"}, {"Ethernet12", "Ethernet4"}, {"Ethernet4", "etp2"}});
  EXPECT_EQ(counts(), (Shown{{"Ethernet0", 1}, {"Ethernet12", 2}}));
}

TEST_F(GnmiAliases, AProfileWithNoTableOrNoAliasesDoesNotWait) {
  for (const std::string group : {"link, enabled: false", "traffic, by_alias: false"}) {
    bench.emplace("defaults: {profile: sonic}\nprofiles: [{name: sonic, groups: [{name: " + group +
                  "}]}]");
    send_counts({{"etp1", 1}});
    EXPECT_EQ(counts(), (Shown{{"etp1", 1}})) << group;
  }
}

}  // namespace
}  // namespace whystall::gnmi
