#include <fmt/core.h>

#include "base/text.h"
#include "cluster/view/phrases.h"
#include "cluster/view/views.h"

namespace whystall {
namespace {

constexpr std::size_t kMostJobsInText = 20;

std::string job_table_text(const std::vector<ClusterJob>& jobs, const Style& style) {
  if (jobs.empty()) return {};
  std::vector<std::array<std::string, kJobColumns.size()>> rows(1);
  std::ranges::copy(kJobColumns, rows[0].begin());
  for (std::size_t i = 0; i < std::min(jobs.size(), kMostJobsInText); ++i)
    rows.push_back(job_cells(jobs[i]));
  std::array<std::size_t, kJobColumns.size()> widths{};
  for (auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      row[i] = printable(row[i]);
      widths[i] = std::max(widths[i], row[i].size());
    }
  }
  std::string text = "\n";
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t i = 0; i + 1 < row.size(); ++i)
      line += fmt::format("{:{}}  ", row[i], widths[i]);
    line += row.back();
    text += (&row == rows.data() ? style.paint(line, Style::Tone::faint) : line) + "\n";
  }
  if (jobs.size() > kMostJobsInText)
    text += fmt::format("and {} more that lose less; --json lists them all\n",
                        jobs.size() - kMostJobsInText);
  return text;
}

std::string headline_text(const JobState& state, const std::string& words, const Style& style) {
  return style.paint(state.word, state.tone) + "  " + printable(words) + "\n";
}

}  // namespace

std::string cluster_text(const ClusterReport& report, const Style& style) {
  std::string text = headline_text(state_of(report), scope_phrase(report), style);
  for (const ClusterFinding& finding : report.findings) {
    text += "\n" + headline_text(state_of(finding), finding.text, style) +
            style.section("Why", finding.evidence) + style.section("Fix", {finding.advice});
  }
  text += job_table_text(report.jobs, style);
  const std::string rest =
      style.section("Lacks", missing_phrases(report)) + style.section("Note", report.notes);
  return rest.empty() ? text : text + "\n" + rest;
}

}  // namespace whystall
