#include "cluster/view/phrases.h"

#include <fmt/format.h>

#include "base/maps.h"
#include "base/units.h"

namespace whystall {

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

JobState state_of(const JobStory& story) {
  using enum Style::Tone;
  return std::array<JobState, 5>{{{"HEALTHY", good},
                                  {"RECOVERED", good},
                                  {"UNKNOWN", warning},
                                  {"STALLED", bad},
                                  {"HUNG", bad}}}[static_cast<std::size_t>(story.health)];
}

std::string scope_phrase(const ClusterReport& report) {
  const std::string switches =
      fmt::format(", {} switch{}", report.switches, report.switches == 1 ? "" : "es");
  return fmt::format("{}{} and {} {}", format_count(report.nodes, "node"),
                     report.coverage == Coverage::everything ? switches : "",
                     format_count(report.jobs.size(), "job"), window_phrase(report, report.window));
}

std::vector<std::string> missing_phrases(const ClusterReport& report) {
  std::vector<std::string> lines;
  lines.reserve(report.missing.size());
  for (const MissingData& missing : report.missing)
    lines.push_back(missing.what + ": " + missing.why +
                    (missing.remedy.empty() ? "" : "; " + missing.remedy));
  return lines;
}

std::string window_phrase(const ClusterReport& report, Nanos window) {
  constexpr Nanos kDay = 86400 * kSecond;
  return (report.coverage == Coverage::summaries ? "in summaries that span " : "over the last ") +
         (window % kDay == 0 && window > kDay
              ? format_count(static_cast<std::size_t>(window / kDay), "day")
              : format_seconds(to_seconds(window)));
}

std::string shares_phrase(const std::map<std::string, double>& shares) {
  std::vector<std::string> parts;
  for (const std::string_view part : kPartsOfTime) {
    const std::string name(part);
    if (const double spent = value_in(shares, name); spent >= kLeastShareShown)
      parts.push_back(spaced(name) + " " + format_percent(spent));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string reason_phrase(const std::string& reason) {
  const ReasonInfo* known = reason_named(reason);
  if (!known || known->reason == Reason::unknown) return reason;
  return fmt::format("{} ({})", spaced(known->cause), reason);
}

std::string gpu_time_phrase(const ClusterJob& job) {
  return (job.gpu_is_measured ? "" : "up to ") + format_seconds(job.gpu_lost_seconds);
}

}  // namespace whystall
