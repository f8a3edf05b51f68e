#include "path/view/json.h"

#include "base/maps.h"
#include "view/json_values.h"

namespace whystall {
namespace {

Json times_json(const Responder& responder) {
  return {{"last_seconds", figure(responder.last)},
          {"mean_seconds", figure(responder.mean)},
          {"best_seconds", figure(responder.best)},
          {"worst_seconds", figure(responder.worst)},
          {"stddev_seconds", figure(responder.stddev)}};
}

Json hop_json(const PathReport& report, const Path& path, const PathHop& hop) {
  const auto name = [&](const Responder& one) {
    return text_or_null(value_in(report.names, one.address));
  };
  Json row{{"ttl", hop.ttl},
           {"address", text_or_null(hop.address)},
           {"name", name(hop)},
           {"sent", unless_zero(hop.sent)},
           {"loss_ratio", figure(hop.loss_ratio)}};
  row.update(times_json(hop));
  row["flows_losing"] = path.flows.empty() ? Json() : Json(hop.flows_losing);
  row["refusal"] = text_or_null(hop.refusal);
  row["others"] = list(hop.others, [&](const Responder& other) {
    Json entry{{"address", text_or_null(other.address)}, {"name", name(other)}};
    entry.update(times_json(other));
    return entry;
  });
  return row;
}

Json path_finding_json(const PathFinding& finding) {
  return {{"kind", name_of(finding.kind)},
          {"severity", name_of(finding.severity)},
          {"from", text_or_null(finding.from)},
          {"to", text_or_null(finding.to)},
          {"placed", finding.placed},
          {"loss_ratio", figure(finding.loss_ratio)},
          {"added_seconds", figure(finding.added_seconds)},
          {"text", printable(finding.text)},
          {"advice", text_or_null(finding.advice)}};
}

Json rate_check_json(const RateCheck& check) {
  const auto phase = [](Losses losses, double seconds) -> Json {
    return {{"sent", losses.sent}, {"lost", losses.lost}, {"seconds", number(seconds)}};
  };
  return {{"address", printable(check.address)},
          {"usual", phase(check.usual, check.usual_seconds)},
          {"fast", phase(check.fast, check.fast_seconds)},
          {"answered", check.answered}};
}

Json protocol_check_json(const ProtocolCheck& check) {
  return {{"protocol", name_of(check.protocol)},
          {"flows", check.flows},
          {"sent", check.losses.sent},
          {"lost", check.losses.lost}};
}

Json move_json(const FlowMove& move) {
  return {{"flow", move.flow},
          {"ttl", move.ttl},
          {"before", printable(move.before)},
          {"after", printable(move.after)}};
}

}  // namespace

Json path_value(const PathReport& report) {
  const auto route_json = [&](const Path& path) -> Json {
    return {
        {"flows", path.flows},
        {"reached", path.reached},
        {"hops", list(path.hops, [&](const PathHop& hop) { return hop_json(report, path, hop); })}};
  };
  return {{"schema", kSchema},
          {"source", text_or_null(report.source)},
          {"target", text_or_null(report.target)},
          {"source_name", text_or_null(value_in(report.names, report.source))},
          {"target_name", text_or_null(value_in(report.names, report.target))},
          {"tool", printable(report.tool)},
          {"file", text_or_null(report.file)},
          {"protocol", report.protocol ? Json(name_of(*report.protocol)) : Json()},
          {"port", unless_zero(report.port)},
          {"tos", report.protocol && report.tool == "whystall" ? Json(report.tos) : Json()},
          {"packet_bytes", unless_zero(report.size)},
          {"start_unix_seconds", unless_zero(report.unix_start_seconds)},
          {"window_seconds", unless_zero(report.seconds)},
          {"paths", list(report.paths, route_json)},
          {"rate_checks", list(report.rate_checks, rate_check_json)},
          {"protocol_checks", list(report.protocol_checks, protocol_check_json)},
          {"moves", list(report.moves, move_json)},
          {"findings", list(report.judgement.findings, path_finding_json)},
          {"notes", list(report.judgement.notes, printable)}};
}

std::string path_json(const PathReport& report) { return json_text(path_value(report)); }

std::string explanation_json(const Explanation& explanation) {
  return json_text({{"schema", kSchema},
                    {"reports", list(explanation.reports, path_value)},
                    {"findings", list(explanation.judgement.findings, path_finding_json)},
                    {"notes", list(explanation.judgement.notes, printable)}});
}

}  // namespace whystall
