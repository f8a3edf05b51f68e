#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include <fmt/format.h>

#include "base/files.h"
#include "base/text.h"
#include "gnmi/config_keys.h"
#include "support/gnmi_bench.h"

namespace whystall::gnmi {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr std::string_view kCounters = "/interfaces/interface[name=Ethernet1/1]/state/counters";

TEST(GnmiMapping, APathMaySplitAnywhereAndNameModules) {
  const std::string_view path =
      "/oc-if:interfaces/interface[name=et-0:1]/state/oc-if:counters/in-octets";
  Bench bench;
  double count = 0;
  for (std::size_t cut = 0; cut <= path.size(); ++cut) {
    if (cut < path.size() && path[cut] != '/') continue;
    const std::string value = as_text(fmt::format("{}", ++count));
    bench.send("traffic", update_of(path.substr(0, cut), path.substr(cut), value));
    EXPECT_EQ(bench.shown(kSwitchMetrics.bytes), (Shown{{"et-0:1 receive", count}}));
  }
}

TEST(GnmiMapping, EveryScalarIsANumberAndNonsenseIsNone) {
  const std::string decimal = message_of([](pbf_writer& writer) {
    writer.add_int64(1, 1250);
    writer.add_uint32(2, 2);
  });
  const std::vector<std::pair<std::string, std::optional<double>>> cases{
      {as_text("18446744073709551615"), 0x1p64},
      {as_text("N/A"), {}},
      {message_of([](pbf_writer& w) { w.add_int64(2, 7); }), 7},
      {message_of([](pbf_writer& w) { w.add_int64(2, -1); }), {}},
      {message_of([](pbf_writer& w) { w.add_uint64(3, 1ULL << 63); }), 0x1p63},
      {bytes_field(5, "5"), 5},
      {message_of([](pbf_writer& w) { w.add_float(6, 2.5); }), 2.5},
      {bytes_field(7, decimal), 12.5},
      {bytes_field(10, "10"), 10},
      {as_json("\"11\""), 11},
      {bytes_field(12, "12"), 12},
      {message_of([](pbf_writer& w) { w.add_double(14, 1e15); }), 1e15},
      {as_text("nan"), {}},
      {as_json("{"), {}}};
  Bench bench;
  for (const auto& [value, number] : cases) {
    bench.send("traffic", update_of(kCounters, "/out-octets", value));
    EXPECT_EQ(bench.shown(kSwitchMetrics.bytes),
              (number ? Shown{{"Ethernet1/1 transmit", *number}} : Shown{}))
        << printable(value);
  }
}

TEST(GnmiMapping, StatesAndSpeedsAreWords) {
  Bench bench;
  const auto set = [&](const char* group, const char* port, const std::string& value) {
    bench.send(group, update_of(fmt::format("/interfaces/interface[name={}]", port),
                                *group == 'l' ? "/state/oper-status" : "/ethernet/state/port-speed",
                                value));
  };
  set("link", "a", as_text("UP"));
  set("link", "b", as_json("\"oc:LOWER_LAYER_DOWN\""));
  set("link", "c", as_text("UNKNOWN"));
  set("link", "d", message_of([](pbf_writer& w) { w.add_bool(4, true); }));
  set("speed", "a", as_text("SPEED_2500MB"));
  set("speed", "b", as_text("oc-eth:SPEED_800GB"));
  set("speed", "c", as_text("SPEED_UNKNOWN"));
  EXPECT_EQ(bench.shown(kSwitchMetrics.port_up), (Shown{{"a", 1}, {"b", 0}, {"d", 1}}));
  EXPECT_EQ(bench.shown(kSwitchMetrics.line_rate), (Shown{{"a", 312.5e6}, {"b", 100e9}}));
}

TEST(GnmiMapping, JsonSubtreesComeInManyShapes) {
  const std::string state = R"("state": {"counters": {"in-octets": "9"}})";
  const std::string list = R"([{"name": "a", )" + state + "}, 3, {" + state + "}]";
  for (const auto& [path, json] : std::vector<std::pair<std::string, std::string>>{
           {"", R"({"oc:interfaces": {"interface": )" + list + "}}"},
           {"/interfaces", R"({"oc:interface": )" + list + "}"},
           {"/interfaces", R"({"interface": {"a": {)" + state + "}}}"},
           {"/interfaces/interface", list},
           {"/interfaces/interface[name=*]", R"({"oc:interface": )" + list + "}"},
           {"/interfaces/interface[name=a]", "{" + state + "}"},
           {"/interfaces/interface[name=a]/state", "{" + state + "}"}}) {
    Bench bench;
    bench.send("traffic", update_of("", path, as_json(json)));
    EXPECT_EQ(bench.shown(kSwitchMetrics.bytes), (Shown{{"a receive", 9}})) << path << json;
  }
}

TEST(GnmiMapping, SonicKeysHoldAddresses) {
  Bench bench("defaults: {profile: sonic}");
  bench.send("addresses", update_of("", "/INTF_TABLE", as_json(R"({"Ethernet8": {"mtu": "1"},
      "Ethernet8:FC00:0::1/126": {"family": "IPv6"}, "Ethernet8:none": {"family": "IPv4"}})")));
  EXPECT_EQ(bench.shown(kSwitchMetrics.address), (Shown{{"Ethernet8 fc00::1", 1}}));
}

TEST(GnmiMapping, ANeighbourChangesIsDeletedOrStopsComing) {
  Bench bench;
  const auto announce = [&](const char* port, const char* leaf, const char* text) {
    const auto state =
        fmt::format("/lldp/interfaces/interface[name={}]/neighbors/neighbor[id=1]/state", port);
    bench.send("lldp", update_of(state, leaf, as_text(text)));
  };
  for (const char* port : {"a", "b", "c"}) announce(port, "/system-name", "old");
  EXPECT_EQ(bench.shown(kSwitchMetrics.neighbor).size(), 3U);
  announce("a", "/system-name", "new");
  announce("a", "/port-id", "eth0");
  announce("a", "/chassis-id", "02:00");
  bench.send("lldp", delete_of("/lldp/interfaces/interface[name=b]"));
  bench.send("lldp", delete_of("/lldp/interfaces/interface/neighbors/neighbor[id=2]"));
  EXPECT_EQ(bench.shown(kSwitchMetrics.neighbor), (Shown{{"a new eth0 02:00", 1}, {"c old  ", 1}}));
  bench.pass(20);
  announce("a", "/system-name", "new");
  bench.pass(20);
  EXPECT_EQ(bench.shown(kSwitchMetrics.neighbor), (Shown{{"a new  ", 1}}));
}

TEST(GnmiMapping, TwoLeavesOfOneSeriesNeverAlternate) {
  Bench bench;
  const auto send_fallbacks = [&] {
    for (const char* port : {"/interfaces/interface[name=a]", "/interfaces/interface[name=lag]"})
      bench.send("traffic", update_of(port, "/state/counters/in-fcs-errors", as_text("100")));
  };
  send_fallbacks();
  EXPECT_EQ(bench.shown(kSwitchMetrics.errors), Shown{});
  bench.send("errors", update_of("/interfaces/interface[name=a]/ethernet/state/counters",
                                 "/in-crc-errors", as_text("7")));
  bench.pass(21);
  send_fallbacks();
  EXPECT_EQ(bench.shown(kSwitchMetrics.errors), (Shown{{"a crc", 7}, {"lag crc", 100}}));
  bench.call("errors").ending = Status{};
  EXPECT_EQ(bench.shown(kSwitchMetrics.errors), (Shown{{"lag crc", 100}}));
}

TEST(GnmiMapping, CumulusPrefersTheNegotiatedSpeedAndHasMovedItsPhy) {
  Bench bench("defaults: {profile: cumulus}");
  const auto send_speeds = [&] {
    bench.send("speed", update_of("", "/interfaces", as_json(R"({"interface": {
        "a": {"ethernet": {"state": {"port-speed": "SPEED_800GB"}}},
        "b": {"ethernet": {"state": {"port-speed": "SPEED_800GB",
                                     "negotiated-port-speed": "SPEED_400GB"}}}}})")));
  };
  send_speeds();
  bench.pass(21);
  EXPECT_EQ(bench.shown(kSwitchMetrics.line_rate), (Shown{{"a", 100e9}, {"b", 50e9}}));
  EXPECT_FALSE(bench.shown(kSwitchMetrics.subscription_up).contains("addresses"));

  Bench older("defaults: {profile: cumulus-5.14}");
  older.send("phy", update_of("/interfaces/interface[name=a]/ethernet/phy/state", "/symbol-errors",
                              as_text("3")));
  EXPECT_EQ(older.shown(kSwitchMetrics.errors), (Shown{{"a symbol", 3}}));
}

TEST(GnmiMapping, SeriesAndLabelsAreBounded) {
  Bench bench("defaults: {max_series: 2}");
  const auto send = [&](const std::string& port) {
    bench.send("traffic", update_of(fmt::format("/interfaces/interface[name={}]", port),
                                    "/state/counters/in-octets", as_text("1")));
  };
  for (const std::string& port : {std::string(256, 'x'), {"a"}, {"b"}, {"c"}}) send(port);
  EXPECT_EQ(bench.shown(kSwitchMetrics.bytes), (Shown{{"a receive", 1}, {"b receive", 1}}));
  bench.send("traffic", delete_of("/interfaces/interface[name=a]/state"));
  send("c");
  EXPECT_EQ(bench.shown(kSwitchMetrics.bytes), (Shown{{"b receive", 1}, {"c receive", 1}}));
}

std::string mistake_in(const std::string& text) {
  const auto config = parse_config(text, "c.yml");
  return config ? "none" : config.error().what + "; " + config.error().remedy;
}

std::string sample_config() { return read_file(SOURCE_DIR "/deploy/whystall-gnmi.yml").value(); }

void expect_keys_in(const std::string& sample, const Keys& keys) {
  for (const auto& [name, key] : keys) {
    EXPECT_THAT(sample, HasSubstr(" " + name.substr(name.rfind('.') + 1) + ":"));
    if (key.next_section) expect_keys_in(sample, key.next_section());
  }
}

TEST(GnmiConfig, TheSampleHasEveryKeyWithItsDefault) {
  std::string sample = sample_config();
  Config config = parse_config(sample, "sample").value();
  const SwitchConfig& given = config.defaults;
  const SwitchConfig usual;
  EXPECT_EQ(config.web.listen.port, Config().web.listen.port);
  EXPECT_EQ(std::tie(given.interval, given.max_backoff, given.max_message, given.max_series),
            std::tie(usual.interval, usual.max_backoff, usual.max_message, usual.max_series));
  EXPECT_FALSE(given.clear_text || usual.clear_text);
  std::ranges::replace(sample, '\n', ' ');
  expect_keys_in(sample, keys_of(config, {}));
}

TEST(GnmiConfig, DefaultsApplyWhereverTheyStand) {
  const Config config = parse_config(
                            "switches: [{name: a, address: '[::1]:1', tls: {server_name: x}},\n"
                            "           {name: b, address: 'b:1', interval: 3s}]\n"
                            "defaults: {interval: 2s, tls: {ca_file: ca}}",
                            "c.yml")
                            .value();
  EXPECT_EQ(config.switches.at(0).interval, 2 * kSecond);
  EXPECT_EQ(config.switches.at(0).tls.authority, "ca");
  EXPECT_EQ(config.switches.at(1).interval, 3 * kSecond);
  EXPECT_EQ(config.switches.at(1).server_name, "");
}

TEST(GnmiConfig, ALeafReplacesTheOneWithItsPath) {
  Bench bench(R"(
defaults: {profile: mine}
profiles:
  - name: mine
    extends: cumulus
    groups:
      - name: traffic
        leaves:
          - path: /interfaces/interface[name=<interface>]/state/counters/in-octets
            metric: discards_total
            labels: direction=<interface>
            scale: 4
)");
  bench.send("traffic", update_of(kCounters, "", as_json(R"({"in-octets": 1, "out-octets": 2})")));
  EXPECT_EQ(bench.shown(kSwitchMetrics.discards), (Shown{{"Ethernet1/1 Ethernet1/1", 4}}));
  EXPECT_EQ(bench.shown(kSwitchMetrics.bytes), (Shown{{"Ethernet1/1 transmit", 2}}));
}

TEST(GnmiConfig, MistakesAreNamed) {
  const std::string one(kOneSwitch);
  const auto leaf = [&](const std::string& keys) {
    return one + "profiles: [{name: sonic, groups: [{name: link, leaves: [{" + keys + "}]}]}]";
  };
  for (const auto& [text, complaint] : std::vector<std::pair<std::string, std::string>>{
           {"switches: {name: a}", "c.yml:1: 'switches' needs a list"},
           {"switches:\n- name: a\n  adress: b", "c.yml:3: unknown key 'adress'"},
           {"switches: [{name: a}]", "switch 'a' has no address"},
           {"switches: [{address: 'a:1'}]", "switch 1 needs a name"},
           {"switches: [{name: a, address: a}]", "not a host and port"},
           {"switches: [{name: a, address: 'a:1'}, {name: a}]", "two switches are named 'a'"},
           {"switches: [{addresses: [10.0.0.1]}]", "'10.0.0.1' is not a port and its address"},
           {"switches: [{addresses: [swp1=10.0.0]}]", "write it like swp1=10.1.1.1"},
           {one + "profiles: [{name: sonic, groups: [{name: link, by_alias: true}]}]",
            "cannot give the ports' names"},
           {one + "defaults: {username: u}", "half a login"},
           {one + "defaults: {tls: {key_file: k}}", "half a certificate"},
           {one + "defaults: {profile: eos}",
            "choose from cumulus, cumulus-5.14, openconfig, sonic"},
           {one + "profiles: [{name: a, extends: b}]", "extends the unknown 'b'"},
           {one + "profiles: [{name: a}]", "has no groups"},
           {leaf("path: '/a[b', metric: port_up"), "is not a path"},
           {leaf("path: /<a><b>, metric: port_up"), "is not a path"},
           {leaf("path: /<interface>, metric: up"), "there is no metric 'up'"},
           {leaf("path: /<interface>, metric: bytes_total"), "nothing gives the label 'direction'"},
           {leaf("path: /<interface>, metric: port_up, labels: a=b"), "sets no label"}}) {
    EXPECT_THAT(mistake_in(text), HasSubstr(complaint));
  }
}

TEST(GnmiConfig, AMisplacedPasswordIsNotQuoted) {
  for (const char* text :
       {"defaults: {password: hunter2}", "defaults: {password:hunter2}",
        "defaults: {password_file: ab,hunter2}", "defaults:\n  Password_file: *hunter2",
        "defaults:\n  username: u\n  hunter2: ", "defaults:\n  interval: 1s\n    pass hunter2",
        "switches: [{address: 'me:hunter2@leaf:1'}]"}) {
    EXPECT_THAT(mistake_in(text),
                testing::AllOf(testing::StartsWith("c.yml:"), Not(HasSubstr("hunter2"))));
  }
}

std::string mangled(std::string text, std::mt19937& random) {
  for (auto edits = 1 + random() % 3; edits > 0 && !text.empty(); --edits) {
    const std::size_t at = random() % text.size();
    const char letter = random() % 2 ? text[random() % text.size()] : static_cast<char>(random());
    text.replace(at, random() % 3, random() % 2, letter);
  }
  return text;
}

TEST(GnmiFuzz, MangledMessagesGiveSaneSeriesOrNone) {
  const std::array seeds{
      update_of(kCounters, "/in-octets", as_text("12")), delete_of(kCounters),
      update_of("", "/interfaces", as_json(R"({"interface":[{"name":1,"state":{"counters":
          {"in-octets":1e3,"out-octets":"4"}}}]})"))};
  std::mt19937 random(1);
  const Config config = parse_config(kOneSwitch, "c.yml").value();
  Readings readings(config.switches[0]);
  SeriesStore store;
  std::map<Message, int> kinds;
  const std::size_t traffic = 1;
  const std::string deep = update_of("", "/interfaces", as_json(std::string(50'000, '[')));
  EXPECT_EQ(readings.take(traffic, deep, 0), Message::notification);
  for (Nanos now = 1; now <= 3000; ++now) {
    ++kinds[readings.take(traffic, mangled(seeds[random() % seeds.size()], random), now)];
    readings.renew(store, now);
    store.expire_unseen_since(now);
    readings.write(store, now);
    for (const auto& [labels, series] : store.of(kSwitchMetrics.bytes))
      ASSERT_TRUE(series.value >= 0 && std::isfinite(series.value) && !labels[1].empty());
  }
  EXPECT_GT(kinds[Message::malformed], 100);
  EXPECT_GT(kinds[Message::notification], 100);
  EXPECT_FALSE(store.of(kSwitchMetrics.bytes).empty());
  readings.withdraw_group(traffic);
  readings.renew(store, kSecond);
  store.expire_unseen_since(kSecond);
  readings.write(store, kSecond);
  EXPECT_TRUE(store.of(kSwitchMetrics.bytes).empty());
}

TEST(GnmiFuzz, WhatATemplateCapturesSpellsTheTextAgain) {
  std::mt19937 random(2);
  int matched = 0;
  for (int round = 0; round < 5000; ++round) {
    const auto pattern = parse_pattern(mangled("/P_<a>:<b>_X[k=<c>]", random));
    if (!pattern) continue;
    const Template& name = pattern->steps[0].name;
    const std::string text = mangled("P_1:2:3_X", random);
    Captures captures(pattern->placeholders.size());
    if (!name.matches(text, captures)) continue;
    std::string spelled = name.literals[0];
    for (std::size_t i = 1; i < name.literals.size(); ++i)
      spelled.append(captures[i - 1]).append(name.literals[i]);
    ASSERT_EQ(spelled, text);
    ++matched;
  }
  EXPECT_GT(matched, 50);
}

TEST(GnmiFuzz, AMangledConfigIsReadOrRefusedByName) {
  std::mt19937 random(3);
  const std::string sample = sample_config();
  for (int round = 0; round < 30; ++round) {
    EXPECT_THAT(mistake_in(mangled(sample, random)),
                testing::AnyOf("none", testing::StartsWith("c.yml:")));
  }
}

}  // namespace
}  // namespace whystall::gnmi
