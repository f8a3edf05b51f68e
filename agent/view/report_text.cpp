#include "view/report_text.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/maps.h"
#include "base/numbers.h"
#include "base/text.h"
#include "base/units.h"

namespace whystall {
namespace {

using Tone = Style::Tone;

constexpr std::size_t kBarCells = 20;
constexpr std::size_t kMaxRanksShown = 16;
constexpr double kVisibleShare = 0.005;

std::string spaced(std::string_view name) {
  std::string words(name);
  std::ranges::replace(words, '_', ' ');
  return words;
}

std::string rank_name(const RankReport& rank) {
  return rank.rank ? fmt::format("rank {}", *rank.rank) : fmt::format("PID {}", rank.pid);
}

std::string title(const JobReport& job, const Style& style) {
  const std::string workers = format_count(job.worst().workers, "worker");
  const std::string shape =
      job.ranks.size() > 1 ? fmt::format("{} ranks, {} each", job.ranks.size(), workers) : workers;
  return fmt::format("{}  {}  {}  (last {})\n",
                     style.paint(printable(job.identity.id), Tone::strong), printable(job.command),
                     shape, format_seconds(job.observed_seconds));
}

std::string headline(const JobReport& job, const Style& style) {
  const RankReport& worst = job.worst();
  std::string loss = format_percent(worst.stall_ratio) + " waiting for data";
  if (worst.checkpoint_ratio >= kVisibleShare) {
    const std::string saving = format_percent(worst.checkpoint_ratio) + " saving checkpoints";
    loss = worst.checkpoint_ratio > worst.stall_ratio ? saving + ", " + loss : loss + ", " + saving;
  }
  if (job.ranks.size() > 1) loss += " (" + rank_name(worst) + ", the worst)";
  const bool no_loss = !job.verdict.healthy && job.verdict.causes[0].seconds <= 0;
  const std::string state = job.verdict.healthy ? style.paint("HEALTHY", Tone::good)
                            : no_loss           ? style.paint("UNKNOWN", Tone::warning)
                                                : style.paint("STALLED", Tone::bad);
  return fmt::format("{} {}; {} confidence\n", state, loss, name_of(job.verdict.confidence));
}

std::string hop_lines(const JobReport& job, const Style& style) {
  const double stall = total_of(job.hops) + job.unattributed_seconds;
  const auto line = [&](Hop hop, double seconds) {
    std::string text = fmt::format("  {:<13}{} {:>4}", spaced(name_of(hop)),
                                   style.bar(share(seconds, stall), kBarCells),
                                   format_percent(share(seconds, stall)));
    if (const Spread* spread = find_in(job.spreads, hop)) {
      text += fmt::format("  p50 {}, p99 {}{}", format_seconds(spread->p50),
                          format_seconds(spread->p99),
                          hop == job.most_variable_hop ? " (most variable)" : "");
    }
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

std::string section(std::string_view label, const std::vector<std::string>& lines,
                    const Style& style) {
  std::string text;
  for (const std::string& line : lines) text += style.labelled(text.empty() ? label : "", line);
  return text;
}

std::string cause_lines(std::string_view label, const Cause& cause, bool one_of_several,
                        const Style& style) {
  std::string heading = spaced(info(cause.reason).cause);
  if (cause.reason != Reason::unknown) heading += fmt::format(" ({})", info(cause.reason).name);
  if (one_of_several) heading += ", " + format_percent(cause.share) + " of the loss";
  std::vector<std::string> lines = cause.evidence;
  lines.at(0) = heading + ": " + lines.at(0);
  return section(label, lines, style);
}

std::string rank_lines(const JobReport& job, const Style& style) {
  if (job.ranks.size() < 2) return {};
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
  if (!verdict.healthy) text += "\n" + hop_lines(job, style) + "\n";
  for (const Cause& cause : verdict.causes) {
    text += cause_lines(&cause == verdict.causes.data() ? "CAUSE" : "ALSO", cause,
                        verdict.causes.size() > 1, style);
  }
  text += section("NOTE", verdict.notes, style) + rank_lines(job, style);
  if (!verdict.ruled_out.empty()) {
    text += style.labelled("NOT", fmt::format("{}", fmt::join(verdict.ruled_out, ", ")));
  }
  for (const Cause& cause : verdict.causes) {
    text += section(&cause == verdict.causes.data() ? "FIX" : "THEN", cause.advice, style);
  }
  return text;
}

std::string device_table(const Report& report, const Style& style) {
  constexpr std::string_view kRow = "{:<12} {:>4} {:<7} {:>7} {:>9} {:>9} {:>9} {:>9}\n";
  if (report.devices.empty()) return {};
  std::string text = "\n" + style.paint(fmt::format(kRow, "DEVICE", "BUSY", "OP", "IOPS", "BYTES/S",
                                                    "P50", "P99", "IN FLIGHT"),
                                        Tone::strong);
  for (const DeviceReport& device : report.devices) {
    const std::string name = printable(device.name);
    const std::string busy = format_percent(device.busy_ratio);
    if (device.ops.empty()) {
      text += fmt::format(kRow, name, busy, "-", "-", "-", "-", "-", device.in_flight);
    }
    for (const DeviceOpReport& op : device.ops) {
      text += fmt::format(kRow, name, busy, op.op,
                          fmt::format("{:.0f}", ratio(op.requests, report.window_seconds)),
                          format_bytes(ratio(op.bytes, report.window_seconds)),
                          op.device ? format_seconds(op.device->p50) : "-",
                          op.device ? format_seconds(op.device->p99) : "-", device.in_flight);
    }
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
           device_table(report, style);
  }
  if (!report.findings.empty() || !report.blind_spots.empty()) text += "\n";
  for (const Finding& finding : report.findings) text += style.labelled("NODE", finding.text);
  std::vector<std::string> blind;
  blind.reserve(report.blind_spots.size());
  for (const BlindSpot& spot : report.blind_spots) {
    blind.push_back(spot.collector + ": " + spot.why);
  }
  return text + section("BLIND", blind, style);
}

}  // namespace whystall
