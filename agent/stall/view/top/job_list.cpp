#include "stall/view/top/job_list.h"

#include <algorithm>

#include "base/units.h"
#include "stall/view/phrases.h"
#include "stall/view/top/glyphs.h"

namespace whystall {
namespace {

constexpr std::size_t kUsualColumns = 80;
constexpr std::size_t kMostFindingLines = 4;
constexpr std::size_t kLinesForVerdict = 7;

struct JobColumns {
  std::size_t name = 16;
  std::size_t hops = 12;
  std::size_t history = 16;

  // A narrow screen gives up the history first, and a wide one shows more of all.
  explicit JobColumns(std::size_t width) {
    const std::size_t spare = width > kUsualColumns ? width - kUsualColumns : 0;
    name += std::min<std::size_t>(spare / 4, 24);
    hops += std::min<std::size_t>(spare / 8, 18);
    history += std::min<std::size_t>(spare / 3, 44);
    if (width < kUsualColumns - 8) history = 0;
  }
};

std::string verdict_summary(const JobReport& job, const Style& style) {
  const Style plain = style.plain();
  std::string text = std::string(state_of(job).word) + " " + loss_phrase(job) + "\n";
  const Verdict& verdict = job.verdict;
  text += plain.section("CODE", code_phrases(verdict, 1));
  if (!verdict.fixes.empty()) text += plain.section("FIX", fix_phrases(verdict.fixes[0]));
  if (!verdict.healthy)
    text += plain.section("CAUSE", cause_phrases(verdict.causes[0], verdict.causes.size() > 1));
  return text + plain.labelled("TIME", time_phrase(job.whole.time));
}

}  // namespace

Lines job_table(const Overview& overview, const std::vector<const JobReport*>& jobs,
                const JobReport* chosen, const Style& style) {
  constexpr auto kHeading = Style::Tone::strong;
  const JobColumns columns(style.width);
  Lines lines{Line(style)
                  .add("  ")
                  .left("JOB", columns.name, kHeading)
                  .right("LOST", 4, kHeading)
                  .left("HOPS", columns.hops, kHeading)
                  .left("HISTORY", columns.history, kHeading)
                  .add("VERDICT", kHeading)};
  for (const JobReport* job : jobs) {
    const Style::Tone tone = state_of(*job).tone;
    Line line(style);
    line.add(job == chosen ? "> " : "  ", kHeading)
        .left(job->identity.id, columns.name, job == chosen ? Line::Tone(kHeading) : std::nullopt)
        .right(format_percent(job->whole.loss_ratio), 4, tone);
    add_hop_bar(line, job->whole, columns.hops, style);
    line.left(sparkline(overview, columns.history, style,
                        [&](const Moment& moment) {
                          const JobMoment* then = find_in(moment.jobs, job->identity.id);
                          return then ? std::optional(ratio(then->lost, then->observed))
                                      : std::nullopt;
                        }),
              columns.history);
    line.add(verdict_word(job->verdict), tone);
    if (!job->verdict.healthy && line.room() > 4)
      line.add(" ").left(job->verdict.causes[0].subject, line.room());
    lines.push_back(line);
  }
  return lines;
}

Lines jobs_page(const Overview& overview, const TopState& state, std::size_t rows,
                const Style& style) {
  const Style plain = style.plain();
  std::string findings;
  for (const Finding& finding : overview.report.findings)
    findings += plain.labelled("NODE", finding.text);
  Lines below = fitted_lines(findings, style);
  below.resize(std::min({below.size(), kMostFindingLines, rows / 4}));
  rows -= below.size();

  const auto jobs = state.listed_jobs(overview.report);
  const JobReport* chosen = state.chosen_job(overview.report);
  Lines lines;
  if (chosen) {
    const auto row = static_cast<std::size_t>(std::ranges::find(jobs, chosen) - jobs.begin());
    lines = scrolled(job_table(overview, jobs, chosen, style), row,
                     rows - std::min(kLinesForVerdict + 2, rows / 2));
    lines.push_back(hop_legend(style));
    lines.emplace_back();
    std::ranges::move(fitted_lines(verdict_summary(*chosen, style), style),
                      std::back_inserter(lines));
  } else {
    lines = fitted_lines(
        overview.moments.empty() ? "Watching for the first seconds."
        : overview.report.jobs.empty()
            ? "No training job found. Select one with --pid, --job or --cgroup.\n"
              "Keys 3 to 8 show the node's mounts, devices, network, RDMA ports and GPUs."
            : "No job matches the filter.",
        style);
  }
  lines.resize(rows);
  std::ranges::move(below, std::back_inserter(lines));
  return lines;
}

}  // namespace whystall
