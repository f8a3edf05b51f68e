// Saved path reports, through the rules to every view.
#include "base/files.h"
#include "fuzz/harness.h"
#include "path/import/reports.h"
#include "path/rules/judge.h"
#include "path/view/json.h"
#include "path/view/page.h"
#include "path/view/text.h"
#include "support/pasted_reports.h"
#include "support/path_reports.h"

namespace whystall::fuzz {
namespace {

bool run_path_report(std::string_view input) {
  const auto reports = parse_path_reports(input, "input");
  if (!reports) {
    require(reports.error().kind == ErrorKind::bad_input, "a refusal blames the file");
    return false;
  }
  const Explanation explanation = explain_paths(*reports, {}, {reports->back()});
  require_plain(explanation_text(explanation, {}));
  require(explanation_page(explanation).find('\033') == std::string::npos, "a page has no escape");
  const std::string json = explanation_json(explanation);
  require(parse_path_reports(json, "json").has_value(), "our own JSON reads back");
  return true;
}

std::vector<std::string> path_report_seeds() {
  std::vector<std::string> seeds{kMtrText,
                                 kMtrJson,
                                 kMtrCsv,
                                 kTraceroute,
                                 std::string(kMtrText) + kTraceroute + kMtrCsv,
                                 read_file(SOURCE_DIR "/tests/data/path-v1.json").value()};
  for (auto& [file, text] : pasted_reports()) seeds.push_back(std::move(text));
  return seeds;
}

}  // namespace

const Harness kPathReport{"path_report", run_path_report, path_report_seeds};

}  // namespace whystall::fuzz
