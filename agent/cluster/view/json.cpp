#include "base/maps.h"
#include "cluster/view/views.h"
#include "view/json_values.h"

namespace whystall {
namespace {

Json shares_json(const std::map<std::string, double>& shares) {
  if (shares.empty()) return {};
  Json parts = Json::object();
  for (const std::string_view part : kPartsOfTime)
    parts[std::string(part)] = number(value_in(shares, std::string(part)));
  return parts;
}

Json rank_number_json(const std::string& rank) {
  return count_or_null(parse_number<std::uint32_t>(rank));
}

Json with_cause(Json object, const std::string& reason) {
  const ReasonInfo* known = reason_named(reason);
  object["cause"] = known ? Json(known->cause) : Json();
  object["reason"] = known && known->reason == Reason::unknown ? Json() : text_or_null(reason);
  return object;
}

Json setting_json(const std::string& value) {
  if (value == "true" || value == "false") return value == "true";
  if (const auto whole = parse_number<std::int64_t>(value)) return *whole;
  const auto amount = parse_number<double>(value);
  return amount ? number(*amount) : text_or_null(value);
}

Json node_fix_json(const std::optional<NodeFix>& fix) {
  if (!fix) return {};
  const std::size_t equals = fix->request.find('=');
  return {{"setting", printable(fix->setting)},
          {"from", setting_json(fix->from)},
          {"to", setting_json(fix->to)},
          {"speedup", figure(fix->speedup)},
          {"text", printable(fix->text)},
          {"request", equals == std::string::npos
                          ? Json()
                          : Json{{"name", printable(fix->request.substr(0, equals))},
                                 {"value", printable(fix->request.substr(equals + 1))}}}};
}

Json holdup_json(const Holdup& holdup) {
  const auto late_rank_json = [](const LateRank& rank) -> Json {
    return {{"node", printable(rank.node)},
            {"rank", rank_number_json(rank.rank)},
            {"loss_ratio", number(rank.lost_ratio)}};
  };
  Json entry = with_cause({{"ranks", list(holdup.ranks, late_rank_json)},
                           {"nodes", list(holdup.nodes, printable)},
                           {"loss_ratio", number(holdup.lost_ratio)}},
                          holdup.reason);
  entry.update({{"source", text_or_null(holdup.source)},
                {"evidence", list(holdup.explanation.evidence, printable)},
                {"code", list(holdup.explanation.code, printable)},
                {"fix", node_fix_json(holdup.explanation.fix)},
                {"node_fault", text_or_null(holdup.node_fault)}});
  return entry;
}

Json story_json(const std::optional<JobStory>& story) {
  if (!story) return {};
  return {{"state", name_of(story->health)},
          {"text", printable(story->headline)},
          {"ended", story->has_ended},
          {"late", list(story->holdups, holdup_json)},
          {"other_nodes_time", shares_json(story->others_time)}};
}

Json loss_json(const GpuLoss& loss) {
  return {{"gpu_lost_seconds", number(loss.seconds)},
          {"assumed_seconds", number(loss.assumed)},
          {"upper_bound", loss.is_upper_bound()}};
}

Json bill_json(const std::optional<Bill>& bill) {
  if (!bill) return {};
  const auto with_loss = [](Json object, const BillLine& line) {
    object.update(loss_json(line.loss));
    object["jobs"] = line.jobs;
    return object;
  };
  const auto job = [&](const BillLine& line) {
    return with_loss(with_cause({{"id", printable(line.subject)},
                                 {"name", text_or_null(line.names.name)},
                                 {"owner", text_or_null(line.names.owner)},
                                 {"alias", text_or_null(line.names.alias)}},
                                line.reason),
                     line);
  };
  const auto owner = [&](const BillLine& line) {
    return with_loss(with_cause({{"owner", text_or_null(line.subject)}}, line.reason), line);
  };
  const auto cause = [&](const BillLine& line) {
    return with_loss(with_cause(Json::object(), line.subject), line);
  };
  const auto server = [&](const BillLine& line) {
    return with_loss({{"server", printable(line.subject)}}, line);
  };
  Json entry{{"window_seconds", to_seconds(bill->window)},
             {"recorded_seconds", to_seconds(bill->recorded)}};
  entry.update(loss_json(bill->total));
  entry.update({{"jobs", list(bill->jobs, job)},
                {"owners", list(bill->owners, owner)},
                {"causes", list(bill->causes, cause)},
                {"servers", list(bill->servers, server)}});
  return entry;
}

Json cluster_job_json(const ClusterJob& job) {
  const WorstRank& worst = job.worst;
  const Json slowest{{"node", text_or_null(worst.node)},
                     {"rank", rank_number_json(worst.rank)},
                     {"stall_ratio", number(worst.stall_ratio)},
                     {"reason", text_or_null(worst.reason)},
                     {"source", text_or_null(worst.source)}};
  Json hops = Json::object();
  for (const auto& [hop, seconds] : job.hops) hops[printable(hop)] = number(seconds);
  return {{"id", printable(job.id)},
          {"name", text_or_null(job.names.name)},
          {"owner", text_or_null(job.names.owner)},
          {"alias", text_or_null(job.names.alias)},
          {"in_lockstep", job.is_in_lockstep},
          {"nodes", job.nodes},
          {"ranks", job.ranks},
          {"gpu_lost_seconds", number(job.gpu_lost_seconds)},
          {"gpu_measured", job.gpu_is_measured},
          {"stall_ratio", number(job.stall_ratio)},
          {"median_stall_ratio", number(job.median_stall_ratio)},
          {"checkpoint_ratio", number(job.checkpoint_ratio)},
          {"time", job.time ? shares_json(job.time->shares) : Json()},
          {"hops", hops},
          {"slowest", slowest},
          {"straggler", job.has_straggler ? slowest : Json()},
          {"report", story_json(job.story)}};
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
                      {"bill", bill_json(report.bill)},
                      {"missing", list(report.missing, missing_json)},
                      {"notes", list(report.notes, printable)}};
  return json_text(document);
}

}  // namespace whystall
