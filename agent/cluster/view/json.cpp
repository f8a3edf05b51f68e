#include "base/maps.h"
#include "cluster/view/views.h"
#include "view/json_values.h"

namespace whystall {
namespace {

Json node_time_json(const std::optional<NodeTime>& time) {
  if (!time) return {};
  Json parts = Json::object();
  for (const std::string_view part : kPartsOfTime)
    parts[std::string(part)] = number(value_in(time->shares, std::string(part)));
  return parts;
}

Json cluster_job_json(const ClusterJob& job) {
  const WorstRank& worst = job.worst;
  const auto rank = parse_number<std::uint32_t>(worst.rank);
  const Json slowest{{"node", text_or_null(worst.node)},
                     {"rank", rank ? Json(*rank) : Json()},
                     {"stall_ratio", number(worst.stall_ratio)},
                     {"reason", text_or_null(worst.reason)},
                     {"source", text_or_null(worst.source)}};
  Json hops = Json::object();
  for (const auto& [hop, seconds] : job.hops) hops[printable(hop)] = number(seconds);
  return {{"id", printable(job.id)},
          {"nodes", job.nodes},
          {"ranks", job.ranks},
          {"gpu_lost_seconds", number(job.gpu_lost_seconds)},
          {"gpu_measured", job.gpu_is_measured},
          {"stall_ratio", number(job.stall_ratio)},
          {"median_stall_ratio", number(job.median_stall_ratio)},
          {"checkpoint_ratio", number(job.checkpoint_ratio)},
          {"time", node_time_json(job.time)},
          {"hops", hops},
          {"slowest", slowest},
          {"straggler", job.has_straggler ? slowest : Json()}};
}

Json cluster_finding_json(const ClusterFinding& finding) {
  return {{"kind", printable(finding.kind)},
          {"severity", name_of(finding.severity)},
          {"state", name_of(finding.course)},
          {"subject", printable(finding.subject)},
          {"switch", text_or_null(finding.port.device)},
          {"interface", text_or_null(finding.port.interface)},
          {"jobs", list(finding.jobs, printable)},
          {"nodes", list(finding.nodes, printable)},
          {"text", printable(finding.text)},
          {"evidence", list(finding.evidence, printable)},
          {"advice", text_or_null(finding.advice)}};
}

Json missing_json(const MissingData& missing) {
  return {{"what", printable(missing.what)},
          {"why", printable(missing.why)},
          {"remedy", text_or_null(missing.remedy)},
          {"failed", missing.is_failure}};
}

}  // namespace

std::string cluster_json(const ClusterReport& report) {
  const Json document{{"schema", kSchema},
                      {"status", report.status()},
                      {"window_seconds", to_seconds(report.window)},
                      {"recent_seconds", to_seconds(report.recent)},
                      {"nodes", report.nodes},
                      {"switches", report.switches},
                      {"findings", list(report.findings, cluster_finding_json)},
                      {"jobs", list(report.jobs, cluster_job_json)},
                      {"missing", list(report.missing, missing_json)},
                      {"notes", list(report.notes, printable)}};
  return json_text(document);
}

}  // namespace whystall
