#include <fmt/core.h>

#include "base/text.h"
#include "cluster/view/phrases.h"
#include "cluster/view/tables.h"
#include "cluster/view/views.h"

namespace whystall {
namespace {

constexpr std::size_t kMostJobsInText = 20;
constexpr std::size_t kMostBillLinesInText = 10;
constexpr std::size_t kMostStoriesInText = 3;

std::string table_text(ClusterTable table, const Style& style) {
  if (table.rows.empty()) return {};
  std::vector<std::size_t> widths(table.rows[0].size());
  for (auto& row : table.rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      row[i] = printable(row[i]);
      widths[i] = std::max(widths[i], row[i].size());
    }
  }
  std::string text = "\n";
  for (const auto& row : table.rows) {
    std::string line;
    for (std::size_t i = 0; i + 1 < row.size(); ++i)
      line += fmt::format("{:{}}  ", row[i], widths[i]);
    line += row.back();
    text += (&row == table.rows.data() ? style.paint(line, Style::Tone::faint) : line) + "\n";
  }
  return table.rest.empty() ? text : text + table.rest + "\n";
}

std::string headline_text(const JobState& state, const std::string& words, const Style& style) {
  return style.paint(state.word, state.tone) + "  " + printable(words) + "\n";
}

}  // namespace

std::string cluster_text(const ClusterReport& report, const Style& style) {
  std::string text;
  if (report.bill) {
    text += headline_text({"BILL", Style::Tone::strong}, bill_headline(report), style);
    for (ClusterTable& table : bill_tables(*report.bill, kMostBillLinesInText))
      text += table_text(std::move(table), style);
    text += "\n";
  }
  text += headline_text(state_of(report), scope_phrase(report), style);
  const auto told = jobs_told(report, kMostStoriesInText);
  for (const ClusterJob* job : told) {
    text += "\n" + headline_text(state_of(*job->story), job->story->headline, style);
    for (const auto& [label, lines] : story_lines(*job)) text += style.section(label, lines);
  }
  for (const ClusterFinding& finding : report.findings) {
    if (finding.is_in_story) continue;
    text += "\n" + headline_text(state_of(finding), finding.text, style) +
            style.section("Why", finding.evidence) + style.section("Fix", {finding.advice});
  }
  if (!report.bill && told.size() < report.jobs.size())
    text += table_text(job_table(report.jobs, kMostJobsInText), style);
  const std::string rest =
      style.section("Lacks", missing_phrases(report)) + style.section("Note", report.notes);
  return rest.empty() ? text : text + "\n" + rest;
}

}  // namespace whystall
