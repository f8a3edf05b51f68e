#include "stall/view/json.h"

#include <cmath>

#include "base/maps.h"
#include "path/view/json.h"
#include "stall/view/json_parts.h"

namespace whystall {
namespace {

std::string joined(const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines) text += (text.empty() ? "" : "\n") + printable(line);
  return text;
}

Json spread_json(const std::optional<Spread>& spread) {
  if (!spread) return nullptr;
  return {{"p50_seconds", number(spread->p50)}, {"p99_seconds", number(spread->p99)}};
}

Json line_json(const CodeLine& line) {
  return {
      {"function", printable(line.function)}, {"file", printable(line.file)}, {"line", line.line}};
}

Json value_json(const Fix::Value& value) {
  if (const auto* amount = std::get_if<double>(&value))
    return *amount == std::round(*amount) ? Json(std::llround(*amount)) : number(*amount);
  if (const auto* word = std::get_if<std::string>(&value)) return printable(*word);
  return std::holds_alternative<bool>(value) ? Json(std::get<bool>(value)) : Json();
}

Json hang_json(const Hang& hang) {
  const auto threads_json = [](const StuckThreads& threads) -> Json {
    return {{"role", threads.role},
            {"pids", threads.pids},
            {"ranks", threads.ranks},
            {"is_odd", threads.is_odd},
            {"waits_for", printable(threads.waits_for)},
            {"stack", list(threads.stack, line_json)}};
  };
  return {{"since_unix_seconds", to_seconds(hang.unix_start)},
          {"seconds", number(to_seconds(hang.span.length()))},
          {"is_lower_bound", hang.is_lower_bound},
          {"threads", list(hang.threads, threads_json)}};
}

Json with_steps(Json object, const std::optional<StepReport>& steps) {
  object.update({{"steps", steps ? Json(steps->count) : Json()},
                 {"step_seconds", steps ? number(steps->seconds) : Json()},
                 {"step_spread", steps ? spread_json(steps->spread) : Json()}});
  return object;
}

Json verdict_json(const Verdict& verdict) {
  const Cause first = verdict.healthy ? Cause{} : verdict.causes.at(0);
  std::vector<std::string> evidence = first.evidence;
  evidence.insert(evidence.end(), verdict.notes.begin(), verdict.notes.end());
  return {{"cause", verdict.cause()},
          {"reason", text_or_null(verdict.reason().value_or(""))},
          {"subject", text_or_null(first.subject)},
          {"confidence", name_of(verdict.confidence)},
          {"evidence", list(evidence, printable)},
          {"ruled_out", list(verdict.ruled_out, printable)},
          {"advice", verdict.healthy ? "nothing to fix" : joined(first.advice)},
          {"code", list(verdict.code, code_json)},
          {"fixes", list(verdict.fixes, fix_json)},
          {"hang", verdict.hang ? hang_json(*verdict.hang) : Json()},
          {"causes", list(verdict.causes, cause_json)}};
}

Json rank_json(const RankReport& rank) {
  return with_steps({{"pid", rank.pid},
                     {"rank", count_or_null(rank.rank)},
                     {"workers", rank.workers},
                     {"stall_ratio", number(rank.stall_ratio)},
                     {"checkpoint_ratio", number(rank.checkpoint_ratio)},
                     {"loss_ratio", number(rank.loss_ratio)},
                     {"time", time_json(rank.time)},
                     {"gpus", rank.gpus},
                     {"gpu_idle_ratio", figure(rank.gpu_idle_ratio)},
                     {"cuda", rank.cuda ? cuda_json(*rank.cuda) : Json()}},
                    rank.steps);
}

Json hops_json(const std::map<Hop, double>& seconds_by_hop) {
  Json hops;
  for (const Hop hop : kHops) {
    const double* seconds = find_in(seconds_by_hop, hop);
    hops[std::string(name_of(hop))] = seconds ? number(*seconds) : Json();
  }
  return hops;
}

Json gpu_hops_json(const JobReport& job) {
  std::map<Hop, double> lost = job.gpus.lost;
  for (const auto& [hop, stalled] : job.hops) lost.emplace(hop, 0);
  Json hops = hops_json(lost);
  hops["unattributed"] = number(value_in(lost, Hop::unattributed));
  hops["checkpoint"] = number(job.gpus.lost_saving);
  return hops;
}

Json baseline_json(const Baseline& before) {
  return {{"id", printable(before.id)},
          {"command", printable(before.command)},
          {"observed_seconds", number(before.observed_seconds)},
          {"stall_ratio", number(before.whole.stall_ratio)},
          {"checkpoint_ratio", number(before.whole.checkpoint_ratio)},
          {"loss_ratio", number(before.whole.loss_ratio)},
          {"hops", hops_json(before.hops)},
          {"verdict", verdict_json(before.verdict)},
          {"gain_ratio", number(before.loss_before - before.loss_after)},
          {"step_seconds", before.whole.steps ? number(before.whole.steps->seconds) : Json()},
          {"speedup", figure(before.speedup)},
          {"speedup_is_measured", before.is_measured}};
}

Json job_json(const JobReport& job) {
  const auto if_measured = [&](const Json& value) {
    return job.gpus.measured > 0 ? value : Json();
  };
  Json spreads;
  for (const Hop hop : kHops) {
    const Spread* spread = find_in(job.spreads, hop);
    spreads[std::string(name_of(hop))] = spread ? spread_json(*spread) : Json();
  }
  return with_steps({{"id", printable(job.identity.id)},
                     {"name", text_or_null(job.identity.name.value_or(""))},
                     {"owner", text_or_null(job.identity.owner.value_or(""))},
                     {"alias", text_or_null(job.identity.alias.value_or(""))},
                     {"command", printable(job.command)},
                     {"pids", job.pids},
                     {"observed_seconds", number(job.observed_seconds)},
                     {"stall_ratio", number(job.whole.stall_ratio)},
                     {"checkpoint_ratio", number(job.whole.checkpoint_ratio)},
                     {"loss_ratio", number(job.whole.loss_ratio)},
                     {"time", time_json(job.whole.time)},
                     {"has_stacks", job.has_stacks},
                     {"startup_seconds", figure(job.startup_seconds)},
                     {"cpu_denied_ratio", number(job.cpu_denied_ratio)},
                     {"hops", hops_json(job.hops)},
                     {"unattributed_seconds", number(job.unattributed_seconds)},
                     {"checkpoint_hops", hops_json(job.checkpoint_hops)},
                     {"hop_spreads", spreads},
                     {"most_variable_hop",
                      job.most_variable_hop ? Json(name_of(*job.most_variable_hop)) : Json()},
                     {"gpu_seconds", if_measured(number(job.gpus.measured))},
                     {"gpu_lost_seconds", if_measured(number(job.gpus.all_lost()))},
                     {"gpu_lost_hops", if_measured(gpu_hops_json(job))},
                     {"gpu_other_idle_seconds", if_measured(number(job.gpus.idle_otherwise))},
                     {"verdict", verdict_json(job.verdict)},
                     {"ranks", list(job.ranks, rank_json)},
                     {"spells", list(job.spells, spell_json)},
                     {"baseline", job.baseline ? baseline_json(*job.baseline) : Json()}},
                    job.whole.steps);
}

Json device_json(const DeviceReport& device) {
  const DiskCounters& disk = device.counters;
  Json ops = Json::object();
  for (std::size_t i = 0; i < disk.ops.size(); ++i) {
    const BlockOpCounters& op = disk.ops[i];
    if (op.requests == 0) continue;
    ops[std::string(kBlockOpNames[i])] = {{"requests", op.requests},
                                          {"bytes", op.bytes},
                                          {"errors", op.errors},
                                          {"queue", spread_json(spread_of(op.queue))},
                                          {"device", spread_json(spread_of(op.device))}};
  }
  const auto owner_json = [](const IoUse& owner) -> Json {
    return {{"cgroup", text_or_null(owner.cgroup)},
            {"requests", owner.requests},
            {"bytes", owner.bytes}};
  };
  return {{"name", printable(disk.name)},
          {"busy_ratio", number(device.busy_ratio)},
          {"in_flight", disk.in_flight()},
          {"ops", ops},
          {"owners", list(device.owners, owner_json)},
          {"members", list(device.members, printable)}};
}

// An empty histogram is left out.
void add_latency(std::string_view name, const Histogram& latencies, Json& into) {
  if (latencies.count() == 0) return;
  Json entry{{"count", latencies.count()}, {"mean_seconds", number(latencies.mean())}};
  entry.update(spread_json(spread_of(latencies)));
  into[std::string(name)] = std::move(entry);
}

Json latencies_json(const auto& named_histograms) {
  Json object = Json::object();
  for (const auto& [name, latencies] : named_histograms) add_latency(name, *latencies, object);
  return object;
}

Json interfaces_json(const PacketCounters& packets) {
  Json interfaces = Json::array();
  for (const auto& [key, counters] : packets.interfaces) {
    Json stages = Json::object();
    for (std::size_t i = 0; i < kStageNames.size(); ++i)
      add_latency(kStageNames[i], counters.stages[i], stages);
    if (stages.empty()) continue;
    interfaces.push_back(
        {{"name", printable(counters.name)}, {"netns", netns_name(key.netns)}, {"stages", stages}});
  }
  return interfaces;
}

Json drop_json(const std::pair<const DropKey, std::uint64_t>& entry) {
  const auto& [key, packets] = entry;
  return {{"interface", text_or_null(key.interface)},
          {"netns", netns_name(key.netns)},
          {"reason", printable(key.reason)},
          {"packets", packets}};
}

Json retransmit_json(const std::pair<const Netns, std::uint64_t>& entry) {
  return {{"netns", netns_name(entry.first)}, {"segments", entry.second}};
}

Json peer_json(const PeerReport& peer) {
  Json waited = Json::object();
  for (const auto& [phase, seconds] : peer.waited) waited[std::string(phase)] = number(seconds);
  const PeerCounters& counters = peer.counters;
  Json latencies = latencies_json(counters.latencies());
  add_latency("probe", peer.probes.answers, latencies);
  add_latency("probe_jitter", peer.probes.jitter, latencies);
  return {{"name", printable(counters.endpoint.name())},
          {"netns", netns_name(counters.endpoint.netns)},
          {"bytes_received", counters.bytes_received},
          {"bytes_sent", counters.bytes_sent},
          {"gaps", counters.gaps},
          {"retransmits", counters.retransmits},
          {"probes", peer.probes.sent},
          {"latencies", latencies},
          {"waited_seconds", waited}};
}

Json mount_op_json(const MountOpReport& op) {
  return {{"mount", printable(op.mount)},
          {"server", text_or_null(op.server)},
          {"op", printable(op.op)},
          {"stages", latencies_json(op.counters.stages())}};
}

Json finding_json(const Finding& finding) {
  return {{"kind", finding.kind},
          {"severity", name_of(finding.severity)},
          {"subject", printable(finding.subject)},
          {"text", printable(finding.text)}};
}

Json blind_spot_json(const BlindSpot& spot) {
  return {{"collector", printable(spot.collector)},
          {"why", printable(spot.why)},
          {"remedy", printable(spot.remedy)}};
}

Json status_json(const CollectorStatus& status) {
  return {{"name", status.name},
          {"state", name_of(status.state)},
          {"reason", text_or_null(status.reason)},
          {"remedy", text_or_null(status.remedy)}};
}

}  // namespace

std::string report_json(const Report& report) {
  const Json document{{"schema", kSchema},
                      {"window_seconds", number(report.window_seconds)},
                      {"end_unix_seconds", report.unix_end_seconds},
                      {"jobs", list(report.jobs, job_json)},
                      {"devices", list(report.devices, device_json)},
                      {"interfaces", interfaces_json(report.node.packets)},
                      {"drops", list(report.node.packets.drops, drop_json)},
                      {"retransmits", list(report.node.packets.retransmits, retransmit_json)},
                      {"peers", list(report.peers, peer_json)},
                      {"mount_ops", list(report.mount_ops, mount_op_json)},
                      {"gpus", list(report.node.gpu.devices, gpu_json)},
                      {"rdma_ports", list(report.node.rdma, rdma_port_json)},
                      {"bursts", list(report.node.bursts, burst_json)},
                      {"traces", list(report.traces, path_value)},
                      {"findings", list(report.findings, finding_json)},
                      {"blind_spots", list(report.blind_spots, blind_spot_json)}};
  return json_text(document);
}

Json time_json(const TimeShares& time) {
  Json parts;
  for (const auto& [part, value] : time) parts[std::string(name_of(part))] = number(value);
  return parts;
}

Json code_json(const CodeShare& code) {
  Json entry = line_json(code.at);
  entry.update({{"share", number(code.share)},
                {"doing", printable(code.doing)},
                {"from", code.from ? line_json(*code.from) : Json()}});
  return entry;
}

Json fix_json(const Fix& fix) {
  Json entry{{"setting", printable(fix.setting)}, {"from", value_json(fix.from)},
             {"to", value_json(fix.to)},          {"speedup", figure(fix.speedup)},
             {"text", printable(fix.text)},       {"command", text_or_null(fix.command)}};
  if (fix.workers) entry["workers"] = value_json(*fix.workers);
  entry["request"] = fix.request ? Json{{"name", printable(fix.request->name)},
                                        {"value", printable(fix.request->value)}}
                                 : Json();
  return entry;
}

Json cause_json(const Cause& cause) {
  const ReasonInfo& reason = info(cause.reason);
  return {{"cause", reason.cause},
          {"reason", cause.reason == Reason::unknown ? Json() : Json(reason.name)},
          {"subject", text_or_null(cause.subject)},
          {"seconds", number(cause.seconds)},
          {"share", number(cause.share)},
          {"evidence", list(cause.evidence, printable)},
          {"advice", joined(cause.advice)}};
}

std::string doctor_json(const std::vector<CollectorStatus>& statuses, const Capabilities& held) {
  const auto privilege_json = [&](const Privilege& privilege) {
    return Json{
        {"name", privilege.name}, {"held", privilege.is_in(held)}, {"allows", privilege.allows}};
  };
  return json_text({{"schema", kSchema},
                    {"collectors", list(statuses, status_json)},
                    {"privileges", list(kPrivileges, privilege_json)}});
}

}  // namespace whystall
