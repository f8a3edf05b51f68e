#include "stall/view/report_text.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/maps.h"
#include "base/numbers.h"
#include "base/text.h"
#include "base/units.h"
#include "stall/view/node_text.h"
#include "stall/view/phrases.h"

namespace whystall {
namespace {

using Tone = Style::Tone;

constexpr std::size_t kBarCells = 20;
// The hops of a stall with less of the loss would only draw the eye from the rest.
constexpr double kWorthDividing = 0.2;
// The answer must fit on one screen. --json has all.
constexpr std::size_t kCodeLinesShown = 3;
constexpr std::size_t kFixesShown = 3;
constexpr std::size_t kMaxRanksShown = 16;

std::string title(const JobReport& job, const Style& style) {
  const std::string id = printable(job.identity.id);
  std::string text = style.paint(id, Tone::strong);
  std::size_t column = id.size();
  for (const std::string& part :
       {printable(job.command), names_phrase(job.identity), step_phrase(job),
        fmt::format("({}, last {})", job_shape(job), format_seconds(job.observed_seconds))}) {
    if (part.empty()) continue;
    const bool fits = style.width == 0 || column + 2 + part.size() <= style.width;
    text += (fits ? "  " : "\n  ") + part;
    column = (fits ? column : 0) + 2 + part.size();
  }
  return text + "\n";
}

std::string headline(const JobReport& job, const Style& style) {
  return style.paint(state_of(job).word, state_of(job).tone) + " " + loss_phrase(job) + "\n";
}

std::string hop_lines(const JobReport& job, const Style& style) {
  const double stall = total_of(job.hops) + job.unattributed_seconds;
  const auto line = [&](Hop hop, double seconds) {
    std::string text = fmt::format("  {:<13}{} {:>4}", spaced(name_of(hop)),
                                   style.bar(share(seconds, stall), kBarCells),
                                   format_percent(share(seconds, stall)));
    if (job.spreads.contains(hop)) text += "  " + spread_phrase(job, hop);
    return text + "\n";
  };
  std::string lines;
  for (const Hop hop : kHops) {
    const double* seconds = find_in(job.hops, hop);
    lines +=
        seconds ? line(hop, *seconds) : fmt::format("  {:<13}not measured\n", spaced(name_of(hop)));
  }
  if (share(job.unattributed_seconds, stall) >= kVisibleShare) {
    lines += line(Hop::unattributed, job.unattributed_seconds);
  }
  return lines;
}

std::string rank_lines(const JobReport& job, const Style& style) {
  if (job.ranks.size() < 2 || job.verdict.hang) return {};
  std::vector<RankReport> ranks = job.ranks;
  std::ranges::stable_sort(ranks, std::greater{}, &RankReport::stall_ratio);
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < ranks.size() && i < kMaxRanksShown; ++i) {
    parts.push_back(rank_name(ranks[i]) + ": " + format_percent(ranks[i].stall_ratio));
  }
  if (ranks.size() > parts.size())
    parts.push_back(fmt::format("{} more", ranks.size() - parts.size()));
  return style.labelled("RANKS", fmt::format("{}", fmt::join(parts, ", ")));
}

std::string job_text(const JobReport& job, const Style& style) {
  const Verdict& verdict = job.verdict;
  std::string text = title(job, style) + headline(job, style);
  text += style.section("CODE", code_phrases(verdict, kCodeLinesShown));
  for (std::size_t i = 0; i < verdict.fixes.size() && i < kFixesShown; ++i)
    text += style.section(i == 0 ? "FIX" : "OR", fix_phrases(verdict.fixes[i]));
  if (verdict.undecided) text += style.section("FIX", verdict.causes[0].advice);
  text += style.section("", {verdict.no_help}) + (verdict.healthy ? "" : "\n");
  for (const Cause& cause : verdict.causes) {
    text += style.section(&cause == verdict.causes.data() ? "CAUSE" : "ALSO",
                          cause_phrases(cause, verdict.causes.size() > 1));
  }
  text += style.labelled("TIME", time_phrase(job.whole.time));
  if (verdict.is_trouble() && !verdict.hang &&
      job.whole.stall_ratio >= kWorthDividing * job.whole.loss_ratio)
    text += hop_lines(job, style);
  text += style.section("BEFORE", baseline_phrases(job)) + style.section("GPU", {gpu_phrase(job)}) +
          style.section("SPELLS", spell_phrases(job)) + style.section("NOTE", verdict.notes) +
          rank_lines(job, style);
  if (!verdict.ruled_out.empty()) {
    text += style.labelled("NOT", fmt::format("{}", fmt::join(verdict.ruled_out, ", ")));
  }
  return text;
}

}  // namespace

std::string report_text(const Report& report, const Style& style) {
  std::string text;
  for (const JobReport& job : report.jobs)
    text += (text.empty() ? "" : "\n") + job_text(job, style);
  if (report.jobs.empty()) {
    text = style.paint("No training job found.", Tone::strong) +
           "\nJobs are found by their GPU or by their loader's thread names. Select any other\n"
           "with --pid PID, --job ID or --cgroup PATH.\n" +
           node_tables(report, style);
  }
  if (!report.findings.empty() || !report.blind_spots.empty()) text += "\n";
  for (const Finding& finding : report.findings) text += style.labelled("NODE", finding.text);
  std::vector<std::string> blind;
  blind.reserve(report.blind_spots.size());
  std::vector<std::string> absent;
  for (const BlindSpot& spot : report.blind_spots) {
    spot.is_of_absent_hardware ? absent.push_back(spot.collector)
                               : blind.push_back(spot.collector + ": " + spot.why);
  }
  if (!absent.empty()) {
    const bool lacks_gpu =
        !report.jobs.empty() && std::ranges::count(absent, kGpuCollector.name) > 0;
    blind.push_back(fmt::format("{}: none here{}", fmt::join(absent, ", "),
                                lacks_gpu ? ", so the loss is an upper bound on GPU time" : ""));
  }
  return text + style.section("BLIND", blind);
}

}  // namespace whystall
