#include "cluster/view/phrases.h"

#include <fmt/format.h>

#include "base/maps.h"
#include "base/units.h"

namespace whystall {
namespace {

std::string slowest_cell(const ClusterJob& job) {
  if (!job.is_stalled) return "-";
  const WorstRank& worst = job.worst;
  return fmt::format("{}{} on {}: {}", job.has_straggler ? "straggler " : "",
                     job.stalls_by_turns() ? "ranks by turns" : "rank " + worst.rank, worst.node,
                     spaced(worst.reason));
}

std::string time_cell(const std::optional<NodeTime>& time) {
  if (!time) return "-";
  std::vector<std::string> parts;
  for (const std::string_view part : kPartsOfTime) {
    const std::string name(part);
    if (const double spent = value_in(time->shares, name); spent >= kLeastShareShown)
      parts.push_back(spaced(name) + " " + format_percent(spent));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace

JobState state_of(const ClusterReport& report) {
  if (report.has_problem()) return {"PROBLEM", Style::Tone::bad};
  return report.missing.empty() ? JobState{"HEALTHY", Style::Tone::good}
                                : JobState{"INCOMPLETE", Style::Tone::warning};
}

JobState state_of(const ClusterFinding& finding) {
  using enum Style::Tone;
  if (finding.course == Course::recovered) return {"RECOVERED", good};
  if (finding.course == Course::recovering) return {"RECOVERING", warning};
  return std::array<JobState, 3>{{{"INFO", warning},
                                  {"WARNING", warning},
                                  {"CRITICAL", bad}}}[static_cast<std::size_t>(finding.severity)];
}

std::string scope_phrase(const ClusterReport& report) {
  return fmt::format("{}, {} switch{} and {} over the last {}", format_count(report.nodes, "node"),
                     report.switches, report.switches == 1 ? "" : "es",
                     format_count(report.jobs.size(), "job"),
                     format_seconds(to_seconds(report.window)));
}

std::vector<std::string> missing_phrases(const ClusterReport& report) {
  std::vector<std::string> lines;
  lines.reserve(report.missing.size());
  for (const MissingData& missing : report.missing)
    lines.push_back(missing.what + ": " + missing.why +
                    (missing.remedy.empty() ? "" : "; " + missing.remedy));
  return lines;
}

std::array<std::string, kJobColumns.size()> job_cells(const ClusterJob& job) {
  return {job.id,
          std::to_string(job.nodes),
          std::to_string(job.ranks),
          (job.gpu_is_measured ? "" : "up to ") + format_seconds(job.gpu_lost_seconds),
          (job.nodes > 1 ? "at least " : "") + format_percent(job.stall_ratio),
          slowest_cell(job),
          time_cell(job.time)};
}

}  // namespace whystall
