#include <fmt/format.h>
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "base/maps.h"
#include "base/text.h"
#include "path/import/reports.h"
#include "path/rules/judge.h"
#include "path/view/json.h"
#include "path/view/page.h"
#include "support/fixtures.h"
#include "support/pasted_reports.h"

namespace whystall {
namespace {

using testing::HasSubstr;

std::string pasted(const char* name) { return read_file(kPastedFolder / name).value(); }

Explanation explained(std::string_view text, const PathRules& rules = {}) {
  const auto reports = parse_path_reports(text, "f");
  EXPECT_TRUE(reports) << reports.error().what;
  return explain_paths(reports.value_or(std::vector<PathReport>()), rules);
}

std::string refusal_of(std::string_view text) {
  const auto reports = parse_path_reports(text, "f");
  return reports ? "it was read" : reports.error().what;
}

// As "1:10.0.1.1 2: 3:10.1.1.1,10.2.1.1".
std::string route_in(const PathReport& report) {
  std::vector<std::string> hops;
  for (const PathHop& hop : report.paths[0].hops) {
    hops.push_back(fmt::format("{}:{}", hop.ttl, hop.address));
    for (const Responder& other : hop.others) hops.back() += "," + other.address;
  }
  return fmt::format("{}", fmt::join(hops, " "));
}

// One finding lists all silent hops, and the others name their hop by its address.
bool is_at_hop(const PathFinding& finding, const PathReport& report, int ttl) {
  const PathHop& hop = *std::ranges::find(report.paths[0].hops, ttl, &PathHop::ttl);
  if (finding.kind != PathProblem::silent_hop) return finding.to == hop.address;
  return hop.is_silent() && std::ranges::count(split(finding.text, " ,"), std::to_string(ttl)) > 0;
}

bool is_as_expected(const PathFinding& finding, const nlohmann::json& expected,
                    const PathReport& report) {
  const std::string severity = expected["severity"];
  const auto is_near = [&](const char* key, std::optional<double> value) {
    return !expected.contains(key) ||
           std::abs(value.value_or(0) - expected[key].get<double>()) < 0.002;
  };
  return expected["kind"] == name_of(finding.kind) &&
         (severity == "any" || severity.find(name_of(finding.severity)) != std::string::npos) &&
         expected.value("from", finding.from) == finding.from &&
         expected.value("to", finding.to) == finding.to &&
         expected.value("placed", finding.placed) == finding.placed &&
         is_near("loss_ratio", finding.loss_ratio) &&
         is_near("added_seconds", finding.added_seconds) &&
         (!expected.contains("ttl") || is_at_hop(finding, report, expected["ttl"]));
}

TEST(Pasted, EveryFileHasItsRightReadingAndNoOtherFinding) {
  EXPECT_GE(pasted_reports().size(), 71U);
  for (const auto& [file, text] : pasted_reports()) {
    SCOPED_TRACE(file.filename());
    const auto expected =
        nlohmann::json::parse(read_file(file.parent_path() / "expected.json").value())
            .at(file.filename());
    const Explanation explanation = explained(text);
    const auto& findings = explanation.judgement.findings;
    EXPECT_EQ(explanation.reports.size(), expected.value("reports", 1U));
    if (explanation.reports.size() != expected.value("reports", 1U)) continue;
    for (std::size_t i = 0; i < explanation.reports.size(); ++i) {
      const PathReport& report = explanation.reports[i];
      const auto own = [&](const char* key) {
        return expected[key].is_array() ? expected[key][i] : expected[key];
      };
      EXPECT_EQ(report.any_reached(), own("reached").get<bool>());
      if (expected.contains("hops")) {
        EXPECT_EQ(report.paths[0].hops.size(), own("hops").get<std::size_t>());
      } else {
        EXPECT_EQ(route_in(report), own("route").get<std::string>());
        EXPECT_EQ(report.target, own("target").get<std::string>());
      }
    }
    const PathReport& first = explanation.reports[0];
    for (const auto& wanted : expected["findings"]) {
      EXPECT_TRUE(std::ranges::any_of(findings, [&](const PathFinding& one) {
        return is_as_expected(one, wanted, first);
      })) << wanted;
    }
    for (const PathFinding& finding : findings) {
      EXPECT_TRUE(std::ranges::any_of(expected["findings"], [&](const auto& one) {
        return is_as_expected(finding, one, first);
      })) << finding.text;
    }
    const Explanation again = explained(explanation_json(explanation));
    EXPECT_EQ(route_in(again.reports.at(0)), route_in(first));
    EXPECT_EQ(again.judgement.findings.size(), findings.size());
  }
}

TEST(Pasted, FiguresAreInTheirToolsUnits) {
  const auto hop = [](const char* name, std::size_t index) {
    return explained(pasted(name)).reports.at(0).paths[0].hops.at(index);
  };
  EXPECT_DOUBLE_EQ(*hop("mtr-084-semicolon.csv", 2).last, 865e-6);
  EXPECT_DOUBLE_EQ(*hop("mtr-raw.txt", 1).mean, 400e-6);
  EXPECT_EQ(hop("mtr-raw.txt", 1).sent, 3U);
  EXPECT_EQ(hop("further/mtr-082-raw.txt", 1).loss_ratio, std::nullopt);
  EXPECT_DOUBLE_EQ(*hop("further/mtr-split.txt", 1).loss_ratio, 0.2);
  EXPECT_EQ(hop("further/mtr-screen-no-route.txt", 0).sent, 120'400U);
  EXPECT_DOUBLE_EQ(*hop("tracert-en.txt", 0).mean, 0.5e-3);
  EXPECT_EQ(hop("tracert-en.txt", 2).losses().lost, 1U);
  EXPECT_DOUBLE_EQ(*hop("pathping.txt", 1).loss_ratio, 0.16);
  EXPECT_DOUBLE_EQ(*hop("winmtr.txt", 3).best, 0.284);
  EXPECT_EQ(hop("winmtr.txt", 3).losses().lost, 19U);
  EXPECT_DOUBLE_EQ(*hop("trippy.md", 1).stddev, 0.008);
  EXPECT_DOUBLE_EQ(*hop("tracepath.txt", 0).best, 0.256e-3);
  EXPECT_EQ(hop("further/traceroute-wrapped-mail.txt", 2).sent, 3U);
  EXPECT_EQ(hop("further/traceroute-wrapped-mail.txt", 3).sent, 3U);
  EXPECT_EQ(hop("mtr-screen-ipinfo.txt", 1).address, "a.example.net");
}

TEST(Pasted, ASilentTargetIsFirstTriedWithAnotherProtocol) {
  const auto advice = [](const char* name) {
    return explained(pasted(name)).judgement.findings.at(0).advice;
  };
  EXPECT_THAT(advice("traceroute-udp-filtered.txt"),
              testing::StartsWith("first trace with ICMP or TCP"));
  EXPECT_THAT(advice("further/tracert-zh.txt"), testing::StartsWith("first trace with TCP"));

  // The same probes got through, or got through from elsewhere, so here the path is at fault.
  for (const auto& [was, is] : {std::pair("$ traceroute -I", "$ traceroute"),
                                std::pair("172.17.0.1 (172.17.0.1)", "172.18.0.1")}) {
    std::string text = pasted("traceroute-elided.txt");
    text.replace(text.rfind(was), std::strlen(was), is);
    EXPECT_EQ(explained(text).judgement.findings.at(0).severity, Severity::critical) << was;
  }
}

TEST(Pasted, DistanceIsExcusedOnlyAcrossTheInternet) {
  const auto is_faulted = [](const char* a, const char* b, const char* c, double ms,
                             const PathRules& rules = {}) {
    return explained(
               fmt::format(
                   "HOST: n Avg Best\n1.|-- {} 0.1 0.1\n2.|-- {} {ms} {ms}\n3.|-- {} {ms} {ms}\n",
                   a, b, c, fmt::arg("ms", ms)),
               rules)
        .judgement.has_problem();
  };
  EXPECT_FALSE(is_faulted("192.168.1.1", "198.51.100.1", "203.0.113.9", 9));
  EXPECT_FALSE(is_faulted("192.168.1.1", "198.51.100.1", "203.0.113.9", 150));
  EXPECT_TRUE(is_faulted("192.168.1.1", "198.51.100.1", "203.0.113.9", 900));
  EXPECT_TRUE(is_faulted("192.168.1.1", "198.51.100.1", "203.0.113.9", 9,
                         {.latency_step = 5 * kMillisecond}));
  EXPECT_TRUE(is_faulted("10.0.1.1", "172.16.0.1", "10.0.2.2", 9));
  EXPECT_TRUE(is_faulted("10.0.1.1", "10.1.1.1", "203.0.113.9", 9));
  EXPECT_TRUE(is_faulted("2001:db8:1::1", "2001:db8:7::1", "2001:db8:2::2", 9));
  EXPECT_TRUE(is_faulted("leaf1.dc.example", "10.1.1.1", "store.dc.example", 9));
}

TEST(Pasted, OnlyTheReturnOfItsPromptShowsThatARouterReachedAnother) {
  const std::string text = pasted("cisco-ios.txt");
  EXPECT_EQ(explained(text).reports.at(0).target, "10.2.2.2");
  EXPECT_TRUE(explained(explanation_json(explained(text))).reports.at(0).any_reached());
  EXPECT_FALSE(explained(text.substr(0, text.rfind("R1#"))).reports.at(0).any_reached());
  EXPECT_FALSE(
      explained(std::string(text).insert(text.find('\n'), " ttl 1 2")).reports.at(0).any_reached());
}

TEST(Pasted, AGapIsNoLink) {
  for (const char* name :
       {"further/mtr-rows-left-out.txt", "further/mtr-loss-from-the-first-row.txt"}) {
    const Explanation explanation = explained(pasted(name));
    EXPECT_THAT(explanation.judgement.findings.at(0).text, HasSubstr("lacks the hops in between"));
    EXPECT_THAT(explanation_page(explanation), HasSubstr("(not shown)"));
  }
}

TEST(Pasted, WhatCannotBeReadIsRefusedWithItsLine) {
  const auto changed = [](const char* name, std::string_view was, std::string_view is) {
    std::string text = pasted(name);
    return refusal_of(text.replace(text.find(was), was.size(), is));
  };
  const auto cut = [](const char* name, std::string_view before) {
    return refusal_of(pasted(name).substr(0, pasted(name).find(before)));
  };
  EXPECT_THAT(cut("mtr.xml", "<HUB COUNT=\"2\""), HasSubstr("f:12: the XML is cut short"));
  EXPECT_THAT(cut("pathping.txt", "Computing"),
              HasSubstr("f:3: pathping's route has no statistics"));
  EXPECT_THAT(cut("tracert-en.txt", "10.14.1.33"), HasSubstr("f:5: the line ends before the host"));
  EXPECT_THAT(cut("tracepath.txt", "0.451ms"), HasSubstr("f:5: the line ends before the time"));
  EXPECT_THAT(cut("trippy.md", "| 35.8"), HasSubstr("f:4: the row has 8 cells, not 11"));
  EXPECT_THAT(changed("winmtr.txt", "|                       Host", "Host"),
              HasSubstr("f:6: WinMTR numbers no hops"));
  EXPECT_THAT(changed("winmtr.txt", "228", "n/a"), HasSubstr("f:8: its Best is not a figure"));
  EXPECT_THAT(changed("mtr-raw.txt", "h 1 2001:db8:1::1\n", ""),
              HasSubstr("f:5: no line above says who"));
  EXPECT_THAT(changed("mtr-screen-waiting.txt", " 3. core4", " 9. core4"),
              HasSubstr("f:7: hop 9 stands where hop 3"));
  EXPECT_THAT(changed("trippy.md", "198.51.100.62", ""), HasSubstr("f:4: the row has no host"));
  EXPECT_THAT(changed("cisco-ios.txt", "3 msec", "3 sec"), HasSubstr("f:5: '3' is no host"));
  EXPECT_THAT(refusal_of("see\n 1. gw.example 0.0% 10 0.3\n"),
              HasSubstr("f:2: the row should end in"));
  EXPECT_THAT(refusal_of("\n   Last  50 pings\n 1. gw.example ....?..\n"),
              HasSubstr("f:2: this is mtr's chart"));
  EXPECT_THAT(refusal_of("1. Restart it.\n2. Wait 5 ms\n3 nodes took 5 ms\n"),
              HasSubstr("f:1: this is no path report"));
}

TEST(Pasted, ARowUnderAReportIsNeverPassedOver) {
  const std::string mtr = "HOST: n Avg\n1.|-- 10.0.1.1 0.1\n";
  const std::string traceroute = "traceroute to 10.0.2.2\n1 10.0.1.1 0.1 ms 0.1 ms\n";
  for (const std::string& text :
       {mtr + "BAD 2.|-- 10.0.2.2 9.0\n", mtr + "[b]2.|-- 10.1.1.1 9.0[/b]\n3.|-- 10.0.2.2 9.0\n",
        traceroute + "!!! 2 10.0.2.2 9.0 ms 9.1 ms\n"}) {
    EXPECT_THAT(refusal_of(text), HasSubstr("f:3: this looks like a row")) << text;
  }
}

TEST(Pasted, ATimeThatIsQuotedUnderAReportIsNoAnswer) {
  const std::string trace =
      "traceroute to 10.0.2.2\n1 10.0.1.1 0.1 ms 0.1 ms 0.1 ms\n2 * * *\n\n10.0.2.2 0.4 ms\n";
  EXPECT_EQ(route_in(parse_path_reports(trace, "f").value()[0]), "1:10.0.1.1 2:");
}

TEST(Pasted, TheTargetOfTheCommandIsKeptWhereRowsHaveNames) {
  const PathReport report = explained(
                                "$ mtr -r 192.0.2.8\nHOST: n Avg\n1.|-- ae1.isp.example 0.1\n2.|-- "
                                "dns.site.example 0.2\n")
                                .reports.at(0);
  EXPECT_TRUE(report.any_reached());
  EXPECT_EQ(report.target, "192.0.2.8");
}

TEST(Pasted, ASlowWayOutIsNotSurelyDistance) {
  EXPECT_THAT(explained(pasted("further/mtr-slow-uplink.txt")).judgement.findings.at(0).text,
              HasSubstr("a queue that stays full"));
}

TEST(Pasted, OurOwnTracesTellOfEveryStep) {
  const auto severity = [](const char* second, const char* third) {
    PathReport report =
        explained(fmt::format("HOST: n Avg Best\n1.|-- 10.0.1.1 0.1 0.1\n2.|-- {} 9.1 9.1\n3.|-- "
                              "{} 9.2 9.2\n4.|-- 203.0.113.9 9.3 9.3\n",
                              second, third))
            .reports.at(0);
    report.paths[0].flows = {1};
    return judge_path(report, {}).findings.at(0).severity;
  };
  EXPECT_EQ(severity("203.0.1.1", "203.0.2.1"), Severity::warning);
  EXPECT_EQ(severity("10.1.1.1", "198.51.100.1"), Severity::warning);
  EXPECT_EQ(severity("198.51.100.1", "203.0.2.1"), Severity::info);
}

bool is_utf16(std::string_view text) { return text.starts_with("\xff\xfe"); }

std::string rewritten(std::string_view text, std::string_view was, std::string_view is) {
  std::string result(text);
  for (std::size_t at = 0; (at = result.find(was, at)) != std::string::npos; at += is.size()) {
    result.replace(at, was.size(), is);
  }
  return result;
}

TEST(Pasted, WhatMailAndTicketsDoToAReportChangesNothing) {
  for (const auto& [file, text] : pasted_reports()) {
    if (is_utf16(text)) continue;
    const std::string clean = explanation_json(explained(text));
    for (const std::string& posted :
         {rewritten(text, "\n", "\r\n"), rewritten(text, "\n", "\n\n"),
          rewritten(text, " ", "\u00a0"), rewritten(text, "  ", " "),
          ">> " + rewritten(text, "\n", "\n>> "),
          "Hi all,\n\n2 of our 8 nodes see this:\n```text\n" + text + "\n```\nThanks,\nKim\n",
          "{code}\n" + rewritten(text, "\n", "\n    ") + "\n{code}\nuser@node1:~$ "}) {
      EXPECT_EQ(explanation_json(explained(posted)), clean) << file << posted;
    }
  }
}

TEST(Pasted, ReportsInOneFileReadAsTheyDoAlone) {
  std::vector<std::pair<std::string, std::vector<PathReport>>> files;
  for (const auto& [file, text] : pasted_reports()) {
    const auto reports = explained(text).reports;
    // Rows with nothing above them could as well be the rest of the report before.
    if (!is_utf16(text) && reports.at(0).paths[0].hops[0].ttl == 1)
      files.emplace_back(text, reports);
  }
  RandomText random;
  for (std::size_t round = 0; round < 6 * files.size(); ++round) {
    const auto& [first, alone] = files[round % files.size()];
    const auto& [second, more] = files[round < files.size() ? round : random.below(files.size())];
    const std::string text = first + "\nAnd from the other node:\n" + second;
    const auto together = parse_path_reports(text, "f");
    ASSERT_TRUE(together) << together.error().what << text;
    ASSERT_EQ(together->size(), alone.size() + more.size()) << text;
    for (std::size_t i = 0; i < together->size(); ++i) {
      const PathReport& own = i < alone.size() ? alone[i] : more[i - alone.size()];
      ASSERT_EQ(route_in((*together)[i]), route_in(own)) << text;
      ASSERT_EQ((*together)[i].target, own.target) << text;
    }
  }
}

// The last hop may have lost probes or the end of its name.
void expect_prefix(const PathReport& part, const PathReport& whole) {
  const auto& hops = part.paths[0].hops;
  ASSERT_LE(hops.size(), whole.paths[0].hops.size());
  for (std::size_t i = 0; i < hops.size(); ++i) {
    const PathHop& original = whole.paths[0].hops[i];
    EXPECT_EQ(hops[i].ttl, original.ttl);
    if (i + 1 == hops.size()) break;
    EXPECT_EQ(hops[i].address, original.address);
  }
}

TEST(Pasted, AnyCutIsRefusedOrReadsAsAPrefixWithNoInventedTarget) {
  RandomText random;
  int read = 0;
  for (const auto& [file, text] : pasted_reports()) {
    const auto whole = parse_path_reports(text, "f").value();
    // A log's hops change from one round to the next.
    const bool is_a_log = matches_any(file.filename().string(), {"*raw*", "*split*", "*stream*"});
    for (std::size_t size = 1; size < text.size(); ++size) {
      if (text[size - 1] != '\n' && random.below(8) != 0) continue;
      SCOPED_TRACE(text.substr(0, size));
      const auto cut = parse_path_reports(text.substr(0, size), "f");
      if (!cut) {
        EXPECT_TRUE(matches_any(cut.error().what, {"f:*: *", "f is empty"})) << cut.error().what;
        continue;
      }
      ++read;
      ASSERT_LE(cut->size(), whole.size());
      const PathReport& part = cut->back();
      const PathReport& original = whole[cut->size() - 1];
      if (!is_a_log) expect_prefix(part, original);
      const bool is_same_target = part.target == original.target ||
                                  part.target == value_in(original.names, original.target);
      if (!part.any_reached() || (original.any_reached() && is_same_target)) continue;
      // A report that marks no end, and has no addresses to compare, cannot show a cut. There the
      // guess must be owned up to.
      EXPECT_TRUE(original.judgement.notes.size() == 1 ||
                  matches_any(file.filename().string(), {"*split*", "*ellipsis*", "*no-route*",
                                                         "*among-names*", "*dead-end*"}));
      EXPECT_THAT(part.judgement.notes, testing::Contains(HasSubstr("is taken for the target")));
    }
  }
  EXPECT_GT(read, 500);
}

TEST(Pasted, ACutThatIsMarkedOrContradictedHasNoTarget) {
  const std::string rows = "HOST: n Avg\n1.|-- 10.0.1.1 0.1\n2.|-- 10.1.1.1 0.2\n";
  EXPECT_THAT(explained(rows).judgement.notes,
              testing::Contains(HasSubstr("is taken for the target")));
  for (const std::string& text :
       {rows + "...", rows + "[…]", rows + "<snip>", rows + "... (3 more)",
        rows + "... rows omitted ...", rows + "3.|-- ??? 0.0\n...", "$ mtr -r 10.0.2.2\n" + rows,
        "n% mtr -m 2 store.example\n" + rows,
        "n (10.0.1.2) -> store (10.0.2.2) now\n Host Avg\n1. 10.0.1.1 0.1\n" + std::string()}) {
    const Explanation explanation = explained(text);
    EXPECT_FALSE(explanation.reports.at(0).any_reached()) << text;
    EXPECT_FALSE(explanation.judgement.has_problem()) << text;
  }
  for (const char* above : {"mtr on 10.0.1.2 shows\n", "$ mtr 10.0.2.2\n$ cat saved.txt\n"}) {
    EXPECT_TRUE(explained(above + rows).reports.at(0).any_reached()) << above;
  }
}

}  // namespace
}  // namespace whystall
