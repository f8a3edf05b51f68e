#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/files.h"
#include "path/import/reports.h"
#include "path/rules/judge.h"
#include "path/view/json.h"
#include "path/view/text.h"
#include "support/fixtures.h"
#include "support/path_reports.h"

namespace whystall {
namespace {

using testing::HasSubstr;

PathReport imported(std::string_view text) {
  const auto reports = parse_path_reports(text, "f");
  EXPECT_TRUE(reports) << reports.error().what;
  return reports.value().at(0);
}

std::string complaint_about(std::string_view text) {
  const auto reports = parse_path_reports(text, "f");
  return reports ? "" : reports.error().what;
}

// Each hop as "address sent loss mean", with its other responders.
std::vector<std::string> rows_of(std::string_view text) {
  const auto mean = [](const Responder& one) {
    return one.mean ? fmt::format("{:g}", *one.mean * 1e3) : "-";
  };
  std::vector<std::string> rows;
  const PathReport report = imported(text);
  for (const PathHop& hop : report.paths.at(0).hops) {
    rows.push_back(fmt::format("{} {} {:.2f} {}", hop.address, hop.sent,
                               hop.loss_ratio.value_or(-1), mean(hop)));
    for (const Responder& other : hop.others)
      rows.back() += " or " + other.address + " " + mean(other);
  }
  return rows;
}

TEST(Import, MtrText) {
  EXPECT_THAT(rows_of(kMtrText), testing::ElementsAre("10.0.1.1 100 0.00 0.3", " 100 1.00 -",
                                                      "spine1.example 100 0.05 998.2 or 10.2.1.1 -",
                                                      "10.0.2.2 100 0.04 0.5"));
  EXPECT_EQ(imported(kMtrText).title(), "node1 to 10.0.2.2");
  EXPECT_EQ(imported(kMtrText).label("10.0.1.1"), "leaf1.example (10.0.1.1)");
}

TEST(Import, MtrColumnsAreReadByTheirTitles) {
  EXPECT_EQ(rows_of("HOST: a  Avg Drop Rcv\n 1. AS64500 10.0.0.1 2.5 1 3\n")[0],
            "10.0.0.1 4 0.25 2.5");
  EXPECT_EQ(rows_of("HOST: a-long-nameLoss% Avg\n 1.|-- h 2.0% 7.0\n")[0], "h 0 0.02 7");
  EXPECT_EQ(rows_of("HOST: a  Avg\n 1.|-- h 7.0\n")[0], "h 0 -1.00 7");
}

TEST(Import, MtrJsonAndCsv) {
  std::string spreadsheet = kMtrCsv;
  std::ranges::replace(spreadsheet, ',', ';');
  spreadsheet.replace(spreadsheet.find("1.50"), 4, "\"1,5\"");
  std::string tabs = kMtrCsv;
  std::ranges::replace(tabs, ',', '\t');
  for (const std::string& text : {std::string(kMtrJson), std::string(kMtrCsv), spreadsheet, tabs}) {
    EXPECT_THAT(rows_of(text),
                testing::ElementsAre("10.0.1.1 10 0.00 0.25", "10.0.2.2 10 0.20 1.5"));
    EXPECT_THAT(imported(text).title(), HasSubstr("to store (10.0.2.2)"));
  }
}

TEST(Import, EachOfTraceroutesTimesBelongsToItsResponder) {
  EXPECT_THAT(
      rows_of(kTraceroute),
      testing::ElementsAre("10.0.1.1 3 0.33 2", " 3 1.00 -", "10.1.1.1 3 0.00 1.5 or 10.2.1.1 5",
                           "10.2.2.2 3 0.00 7 or 10.1.2.2 4", "10.2.2.2 3 0.67 3001"));
  EXPECT_EQ(imported(kTraceroute).paths[0].hops[4].refusal, "host unreachable");
  EXPECT_FALSE(imported(kTraceroute).any_reached());
}

TEST(Import, WordsAroundAReportAreNoPartOfIt) {
  for (const char* words :
       {"It is normally 0.1 ms there.", "6 nodes are affected", "ping 45 ms", "node7.example"}) {
    for (const std::string report : {kMtrText, kTraceroute}) {
      EXPECT_EQ(rows_of(report + "\n" + words + "\n" + report), rows_of(report)) << words;
    }
  }
  EXPECT_EQ(rows_of(" 1  10.0.1.1  1.0 ms\n 2  *^C\n").size(), 2U);
}

TEST(Import, HopsThatAreCutToTheSameTextStayApart) {
  EXPECT_EQ(rows_of("HOST: a Avg\n 1.|-- switch-in-a-long-row-of-r 1.0\n 2.|-- "
                    "switch-in-a-long-row-of-r 1.0\n")
                .size(),
            2U);
}

TEST(Import, WhatIsWrongIsNamedWithItsLine) {
  const auto cut = [](std::string text, std::string_view after) {
    return complaint_about(text.erase(text.find(after) + after.size()));
  };
  EXPECT_THAT(cut(kMtrText, "4.0%   100"), HasSubstr("f:8: the row should end in figures"));
  EXPECT_THAT(cut(kMtrText, "StDev"), HasSubstr("f:2: the report has no hops"));
  EXPECT_THAT(cut(kMtrJson, "\"count\": 2"), HasSubstr("f:4: the JSON is cut short"));
  EXPECT_THAT(cut(kMtrCsv, "20.00,10"), HasSubstr("f:3: the row has 8 cells"));
  EXPECT_THAT(cut(kTraceroute, "a.example (10.1"), HasSubstr("f:6: '(10.1' is no host"));
  EXPECT_THAT(cut(kTraceroute, "ms  8.0"), HasSubstr("f:7: '8.0' is no host, and no time"));
  EXPECT_THAT(complaint_about("\n\nPING store\n"), HasSubstr("f:3: this is no path report"));
  EXPECT_THAT(complaint_about("$ mtr store\n"), HasSubstr("f is empty"));
  EXPECT_THAT(complaint_about(R"({"schema": 2})"), HasSubstr("newer whystall"));
  EXPECT_THAT(complaint_about(R"({"paths": [{"hops": [{"ttl": 1, "loss_ratio": 7}]}]})"),
              HasSubstr("paths[0].hops[0] has a 'loss_ratio'"));
  EXPECT_THAT(complaint_about(" 1  * * *\n 3  * * *\n"),
              HasSubstr("f:2: hop 3 stands where hop 2"));
}

TEST(Import, TooManyReportsAreRefused) {
  std::string text;
  for (std::size_t i = 0; i < kMostReports; ++i) text += kMtrCsv;
  EXPECT_EQ(parse_path_reports(text, "f").value().size(), kMostReports);
  EXPECT_THAT(complaint_about(text + kMtrCsv), HasSubstr("more than 256 reports"));
}

std::string saved_by_version_1() {
  return read_file(SOURCE_DIR "/tests/data/path-v1.json").value();
}

TEST(Import, AReportOfVersion1OpensWhole) {
  PathReport report = imported(saved_by_version_1());
  report.file.clear();
  report.judgement = judge_path(report, {});
  const auto facts = [](std::string text) { return text.erase(text.find("\"findings\"")); };
  EXPECT_EQ(facts(path_json(report)), facts(saved_by_version_1()));
  ASSERT_EQ(report.judgement.findings.size(), 2U);
  EXPECT_EQ(report.judgement.findings[0].kind, PathProblem::loss);
  EXPECT_EQ(report.judgement.findings[1].to, "10.0.2.2");
}

TEST(Import, DamagedFilesAreRefusedOrReadSafelyAndTheirJsonReadsBack) {
  RandomText random;
  int read = 0;
  for (const std::string& sample :
       {std::string(kMtrText), std::string(kMtrJson), std::string(kMtrCsv),
        std::string(kTraceroute), saved_by_version_1()}) {
    const std::vector baseline{imported(sample)};
    for (std::size_t round = 0; round < 300'000 / sample.size(); ++round) {
      auto reports = parse_path_reports(random.damaged(sample), "f");
      if (!reports) continue;
      ++read;
      reports->push_back(baseline[0]);
      const Explanation explanation = explain_paths(*reports, {}, baseline);
      const std::string text = explanation_text(explanation, {});
      ASSERT_TRUE(std::ranges::none_of(text, [](unsigned char c) { return c < ' ' && c != '\n'; }));
      ASSERT_EQ(complaint_about(explanation_json(explanation)), "");
    }
  }
  EXPECT_GT(read, 300);
}

}  // namespace
}  // namespace whystall
