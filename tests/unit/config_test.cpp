#include <gmock/gmock.h>

#include "config/config_file.h"
#include "support/fixtures.h"

namespace whystall {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;
using testing::StartsWith;

constexpr const char* kEveryKey = R"(# a comment
web:
  listen_address: "[::1]:9000"
path: {procfs: /host/proc, sysfs: /host/sys, pod_logs: /host/log}
collectors:
  block: false
jobs:
  cgroups: [/a, /b]
  kubernetes_key: RUN_NAME
  keep_finished: 2m
verdict:
  threshold: 0.2
  window: 30s
)";

void expect_every_key(const Result<Settings>& settings) {
  ASSERT_TRUE(settings) << settings.error().what;
  EXPECT_EQ(settings->web.listen.host, "::1");
  EXPECT_EQ(settings->web.listen.port, 9000);
  EXPECT_EQ(settings->directories.proc + settings->directories.sys + settings->directories.pod_logs,
            "/host/proc/host/sys/host/log");
  EXPECT_THAT(settings->collectors, ElementsAre(Pair("block", false)));
  EXPECT_THAT(settings->selection.cgroups, ElementsAre("/a", "/b"));
  EXPECT_EQ(settings->job_key_variable, "RUN_NAME");
  EXPECT_EQ(settings->keep_finished, 120 * kSecond);
  EXPECT_EQ(settings->threshold, 0.2);
  EXPECT_EQ(settings->verdict_window, 30 * kSecond);
}

std::string with_line_ends(std::string_view ending) {
  std::string text;
  for (const char c : std::string_view(kEveryKey)) text += c == '\n' ? ending : std::string(1, c);
  return text;
}

std::string error_in(std::string_view text) { return parse_config(text, "c.yml").error().what; }

TEST(Config, ReadsEveryKey) { expect_every_key(parse_config(kEveryKey, "c.yml")); }

TEST(Config, ReadsFilesAsPeopleSaveThem) {
  for (const std::string& text :
       {with_line_ends("\r\n"), with_line_ends("\r"), with_line_ends("  \n\n"),
        "\xef\xbb\xbf" + with_line_ends("\r\n"), "---\n" + with_line_ends("\n"),
        "$ cat whystall.yml\n" + with_line_ends("\n"),
        "root@node7:~# cat whystall.yml\n" + with_line_ends("\n") + "root@node7:~# "}) {
    expect_every_key(parse_config(text, "c.yml"));
  }
}

TEST(Config, TheCeilingIsInCoresOrInPercent) {
  for (const std::string text : {"0.05", "5%", "5 %", "'5.0%'", "5e-2"})
    EXPECT_EQ(parse_config("cpu:\n  ceiling: " + text, "c.yml").value().cpu_ceiling, 0.05) << text;
  for (const std::string text : {"0", "-1", "0.1%", "50m", "nan", "inf", "'%'", "5%%"})
    EXPECT_THAT(error_in("cpu:\n  ceiling: " + text), HasSubstr("not a number of cores")) << text;
}

TEST(Config, EmptyMeansDefaults) {
  EXPECT_EQ(parse_config("", "c.yml").value().web.listen.port, 10470);
  EXPECT_EQ(parse_config("web:\n# nothing\n", "c.yml").value().threshold, 0.1);
}

TEST(Config, TheExampleStatesTheDefaults) {
  const Settings example = load_config(SOURCE_DIR "/deploy/whystall.yml").value();
  const Settings defaults;
  EXPECT_EQ(example.web.listen.port, defaults.web.listen.port);
  EXPECT_EQ(example.threshold, defaults.threshold);
  EXPECT_EQ(example.verdict_window, defaults.verdict_window);
  EXPECT_EQ(example.keep_finished, defaults.keep_finished);
  EXPECT_EQ(example.directories.pod_logs, defaults.directories.pod_logs);
}

TEST(Config, AWrongKeyGetsItsLineAndTheChoices) {
  const Error error = parse_config("\nverdict:\n  treshold: 0.2\n", "c.yml").error();
  EXPECT_EQ(error.kind, ErrorKind::bad_input);
  EXPECT_EQ(error.what, "c.yml:3: unknown key 'verdict.treshold'");
  EXPECT_EQ(error.remedy, "the keys here are probe, threshold, window");
}

TEST(Config, NamesEveryOtherMistake) {
  EXPECT_THAT(error_in("verdict:\n  threshold: 10\n"),
              StartsWith("c.yml:2: verdict.threshold: '10'"));
  EXPECT_THAT(error_in("collectors: {block: maybe}"), HasSubstr("not true or false"));
  EXPECT_THAT(error_in("verdict: {window: 1s}\nverdict: {window: 2s}"), HasSubstr("set twice"));
  EXPECT_THAT(error_in("path: {procfs: [a]}"), HasSubstr("needs one value"));
  EXPECT_EQ(error_in("{web: {}}\n,"), "c.yml:2: not valid YAML: stray text");
  EXPECT_THAT(error_in("web: 5"), HasSubstr("key: value"));
  EXPECT_THAT(error_in("web: [\n"), HasSubstr("not valid YAML"));
  EXPECT_THAT(error_in("verdict:\n\twindow: 2s\n"), StartsWith("c.yml:2: "));
  EXPECT_THAT(error_in(std::string(100000, '[')), HasSubstr("not valid YAML"));
}

TEST(Config, RefusesAHugeFile) {
  EXPECT_EQ(load_config("/dev/zero").error().what, "/dev/zero is larger than 1 MiB");
}

TEST(Config, DamageGivesSettingsOrALine) {
  RandomText random;
  for (int i = 0; i < 1000; ++i) {
    const auto settings = parse_config(random.damaged(kEveryKey), "c.yml");
    ASSERT_TRUE(settings ? settings->threshold > 0 : settings.error().what.starts_with("c.yml:"));
  }
}

TEST(ListenAddress, TakesTheFormsThatExportersDo) {
  EXPECT_EQ(parse_listen_address(":1").value().host, "");
  EXPECT_EQ(parse_listen_address("localhost:80").value().host, "localhost");
  for (const char* text : {"", "80", "a:", ":65536", "::1:80", "[]:80", "http://a:1"}) {
    EXPECT_FALSE(parse_listen_address(text)) << text;
  }
}

TEST(Config, TakesTargetsToProbeWithinLimits) {
  const Tracing tracing =
      parse_config("probes: {targets: [store, 'fd00::2', store], dscp: 26, latency_step: 0.5ms}",
                   "f")
          .value()
          .tracing;
  EXPECT_THAT(tracing.targets, ElementsAre("store", "fd00::2"));
  EXPECT_EQ(tracing.trace.tos, 104);
  EXPECT_EQ(tracing.rules.latency_step, kMillisecond / 2);
  for (const auto& [text, words] : std::map<std::string, std::string>{
           {"targets: 'store:2049'", "not a host name"},
           {"targets: [a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q]", "more than 16 targets"},
           {"rate: 1000000", "from 10 to 5000"},
           {"protocol: sctp", "not udp, icmp or tcp"}}) {
    EXPECT_THAT(parse_config("probes:\n  " + text, "f").error().what,
                testing::AllOf(StartsWith("f:2:"), HasSubstr(words)));
  }
}

TEST(Config, KnowsWhatAReloadChangesAndWhatTakesARestart) {
  const auto changed = changed_keys(
      parse_config("verdict: {window: 5s, probe: false}\njobs: {cgroups: [a]}", "f")->written,
      parse_config("jobs: {cgroups: [a, b]}\nverdict: {window: 5s}\npath: {sysfs: /s}", "f")
          ->written);
  EXPECT_THAT(changed, ElementsAre("jobs.cgroups", "path.sysfs", "verdict.probe"));
  for (const std::string& key : changed) EXPECT_EQ(takes_restart(key), key == "path.sysfs");
}

}  // namespace
}  // namespace whystall
