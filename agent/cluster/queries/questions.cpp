#include "cluster/queries/questions.h"

#include <fmt/format.h>

#include "base/maps.h"
#include "metrics/node_name_series.h"
#include "metrics/program_series.h"
#include "path/series/mesh_series.h"
#include "stall/series/subjects.h"

namespace whystall {
namespace {

// rate() needs two samples, and four still give that when a scrape is late or missed.
constexpr double kScrapesInRecent = 4;
// An agent whose sampling hangs goes on serving its last values. Past this age, at which its
// /healthz fails too, it counts as silent.
constexpr int kStuckSeconds = 30;
// The second round asks only about the worst nodes and sources, which bounds its queries and
// answers.
constexpr std::size_t kMostNamesInQuery = 512;
// Lower, since each address is searched for inside the label of every path.
constexpr std::size_t kMostAddressesInQuery = 16;
constexpr std::array kBothParts{&Rise::whole, &Rise::recent};
constexpr std::string_view kNicCounters =
    "roce_adp_retrans|packet_seq_err|out_of_sequence|local_ack_timeout_err|rp_cnp_handled|"
    "np_cnp_sent|out_of_buffer|symbol_error|link_downed|rx_crc_errors_phy";
// The recent part is the window's last fifth: short enough to show a recovery, and long enough to
// count losses in.
constexpr Nanos kRecentPartsInWindow = 5;
// Agents sample once a second, so a shorter part would hold too few samples.
constexpr Nanos kShortestRecent = 5 * kSecond;
// If no scrape falls in the recent part, the interval is unknown, and is taken to be twice that
// part.
constexpr double kFewestScrapesAssumed = 0.5;

std::string nic_name(const QueryRow& row) {
  return row["port"] == "1" ? row["device"] : row["device"] + ":" + row["port"];
}

std::set<std::string> greatest_keys(const std::map<std::string, double>& weights,
                                    std::size_t most) {
  std::set<std::string> keys;
  for (const auto& [key, weight] : largest_first(weights)) {
    if (keys.size() < most) keys.insert(key);
  }
  return keys;
}

}  // namespace

std::string Questions::select(std::string_view metric, const std::string& matcher) const {
  std::vector<std::string> all = matchers_;
  if (!matcher.empty()) all.push_back(matcher);
  return fmt::format("{}{{{}}}", metric, fmt::join(all, ","));
}

std::string Questions::over(std::string_view function, const std::string& selector,
                            Part part) const {
  return fmt::format("{}({}[{}s])", function, selector,
                     (part == &Rise::whole ? facts_.window : facts_.recent) / kSecond);
}

void Questions::ask(std::string about, std::string query,
                    std::function<void(const QueryRow&)> take) {
  round_.push_back({std::move(about), std::move(query), std::move(take)});
}

Question Questions::about_scrapes() {
  facts_.recent =
      std::min(facts_.window, std::max(facts_.window / kRecentPartsInWindow, kShortestRecent));
  const auto counts = [&](std::string_view metric) {
    return over("count_over_time", select(metric), &Rise::recent);
  };
  // The lowest tenth of the counts stands for the targets that are scraped least often.
  return {
      "scrapes",
      fmt::format("quantile(0.1, {} or {}) or vector(0)", counts(kProgramSeries.build_info.name),
                  counts("nvswitch_interface_oper_state")),
      [this](const QueryRow& row) {
        const double longer = to_seconds(facts_.recent) * kScrapesInRecent /
                              std::clamp(row.value, kFewestScrapesAssumed, kScrapesInRecent);
        facts_.recent = std::min(facts_.window, static_cast<Nanos>(longer) * kSecond);
      }};
}

// Queries use max, not sum, so that a series that two scrapers have stored counts once.
std::vector<Question> Questions::first_round() {
  ask_of_jobs();
  ask_of_mesh();
  ask_of_switches();
  ask_of_nodes();
  return std::exchange(round_, {});
}

void Questions::ask_of_nodes() {
  const auto node = [this](const QueryRow& row) -> NodeFacts& {
    return facts_.nodes[row["instance"]];
  };
  const auto nic = [=](const QueryRow& row) -> NicFacts& {
    return node(row).troubled_nics[nic_name(row)];
  };
  ask("nodes",
      fmt::format("max by (instance, hostname) ({})",
                  over("last_over_time", select(kNodeNameSeries.host_name.name))),
      [=](const QueryRow& row) { node(row).hostname = row["hostname"]; });
  ask("nodes' addresses",
      fmt::format("max by (instance, address, mac) ({})",
                  over("last_over_time", select(kNodeNameSeries.interfaces.name))),
      [=](const QueryRow& row) {
        node(row).addresses.insert({row["address"], row["mac"]});
      });
  ask("collectors",
      fmt::format("max by (instance, collector) ({}) unless on (instance) {} > {}",
                  over("last_over_time",
                       select(kCollectorSeries.up.name, one_of("collector", {"sched", "rdma"})),
                       &Rise::recent),
                  select(kProgramSeries.snapshot_age.name), kStuckSeconds),
      [=](const QueryRow& row) {
        node(row).reports_now = true;
        (row["collector"] == "rdma" ? node(row).sees_rdma : node(row).sees_jobs) = row.value > 0;
      });
  ask("scrape targets",
      fmt::format("max by (instance) ({} == 0 and on (job) {})", select("up"),
                  select(kNodeNameSeries.host_name.name)),
      [this](const QueryRow& row) { facts_.unscraped.insert(row["instance"]); });
  for (const Part part : kBothParts) {
    ask("RDMA findings",
        fmt::format("max by (instance, device, port, kind) ({})",
                    over("max_over_time", select(kRdmaSeries.findings.name), part)),
        [=](const QueryRow& row) { nic(row).findings[row["kind"]].*part = 1; });
  }
  ask("RDMA bandwidth",
      fmt::format("max by (instance, device, port) ({})",
                  over("max_over_time", select(kRdmaSeries.bandwidth_drop.name))),
      [=](const QueryRow& row) { nic(row).bandwidth_drop = row.value; });
}

void Questions::ask_of_jobs() {
  const auto part = [this](const QueryRow& row) -> JobPart& {
    return facts_.jobs[row["workload"]][row["instance"]];
  };
  const auto rise = [this](const Metric& metric, std::string_view by,
                           std::string_view filter = "") {
    return fmt::format("max by (instance, workload{}) ({}){}", by,
                       over("increase", select(metric.name)), filter);
  };
  ask("stalls by reason", rise(kJobSeries.stall_seconds, ", hop, reason", " > 0"),
      [=](const QueryRow& row) {
        part(row).hops[row["hop"]] += row.value;
        part(row).reasons[row["reason"]] += row.value;
      });
  ask("stalls by rank", rise(kJobSeries.rank_stall_seconds, ", rank"),
      [=](const QueryRow& row) { part(row).ranks[row["rank"]] = row.value; });
  ask("recent stalls",
      fmt::format("topk by (instance, workload) (1, {})",
                  over("rate", select(kJobSeries.rank_stall_seconds.name), &Rise::recent)),
      [=](const QueryRow& row) {
        part(row).recent_rank = row["rank"];
        part(row).recent_stall_ratio = row.value;
      });
  ask("jobs' time", rise(kJobSeries.job_seconds, ", part", " > 0"),
      [=](const QueryRow& row) { part(row).time[row["part"]] = row.value; });
  const auto recent_time = [this](const std::string& matcher) {
    return fmt::format("sum by (instance, workload) (max by (instance, workload, part) ({}))",
                       over("rate", select(kJobSeries.job_seconds.name, matcher), &Rise::recent));
  };
  ask("recent stalls",
      fmt::format("{} / ({} > 0)", recent_time(R"(part="input")"), recent_time({})),
      [=](const QueryRow& row) { part(row).recent_input_ratio = row.value; });
  ask("verdicts",
      fmt::format("max by (instance, workload, reason) ({})",
                  over("count_over_time", select(kWorkloadSeries.current_verdict.name,
                                                 R"(cause="trainer_overhead")"))),
      [=](const QueryRow& row) { part(row).overhead_verdicts[row["reason"]] = row.value; });
  ask("jobs",
      fmt::format("max by (instance, workload) ({}) > 0",
                  over("rate", select(kJobSeries.trainer_seconds.name), &Rise::recent)),
      [=](const QueryRow& row) { part(row).runs_now = true; });
  ask("jobs", rise(kJobSeries.trainer_seconds, ""),
      [=](const QueryRow& row) { part(row).watched = row.value; });
  ask("stalls by source", rise(kJobSeries.source_stall_seconds, ", source", " > 0"),
      [=](const QueryRow& row) { part(row).sources[row["source"]] = row.value; });
  ask("checkpoints", rise(kJobSeries.checkpoint_seconds, "", " > 0"),
      [=](const QueryRow& row) { part(row).checkpointing = row.value; });
  ask("GPU time", rise(kJobGpuSeries.lost_seconds, ""),
      [=](const QueryRow& row) { part(row).gpu_lost = row.value; });
}

std::string Questions::mesh_counts(std::string_view metric, const std::string& matcher,
                                   Part part) const {
  return fmt::format("max by (instance, peer, path, direction) ({}) > 0",
                     over("increase", select(metric, matcher), part));
}

void Questions::ask_of_mesh() {
  ask("lost probes",
      fmt::format("max by (instance) ({}) > 0",
                  over("increase", select(kMeshSeries.all_lost.name))),
      [this](const QueryRow& row) { losing_nodes_[row["instance"]] = row.value; });
  ask("the mesh",
      fmt::format("max by (instance) ({}) > 0",
                  over("rate", select(kMeshSeries.round_trips.name), &Rise::recent)),
      [this](const QueryRow& row) { facts_.nodes[row["instance"]].probes = true; });
  const std::string answers =
      over("max_over_time", select(kMeshSeries.peer_up.name), &Rise::recent);
  ask("peers", fmt::format("max by (instance, peer) ({}) == 0", answers),
      [this](const QueryRow& row) { facts_.silent_pairs.emplace(row["instance"], row["peer"]); });
  ask("peers", fmt::format("max by (peer) ({}) == 0", answers),
      [this](const QueryRow& row) { facts_.unreachable_members.insert(row["peer"]); });
  ask("spraying",
      fmt::format("count(count by (instance) ({}))",
                  mesh_counts(kMeshSeries.probes.name, "path=" + promql_string(kSprayedPath),
                              &Rise::recent)),
      [this](const QueryRow& row) { facts_.nodes_seeing_spray = row.value; });
}

std::vector<Question> Questions::second_round() {
  if (!losing_nodes_.empty())
    ask_of_paths(one_of("instance", greatest_keys(losing_nodes_, kMostNamesInQuery)));
  std::map<std::string, double> addresses;
  for (const auto& [key, port] : facts_.ports) {
    if (port.errors.empty()) continue;
    for (const std::string& address : port.addresses)
      addresses[address] = total_of(port.errors).whole;
  }
  if (!addresses.empty()) {
    const std::string any = any_of_texts(greatest_keys(addresses, kMostAddressesInQuery));
    ask_of_paths("path=~" + promql_string("(.* )?(" + any + ")( .*)?"));
  }

  std::map<NodeId, double> troubled;
  for (const auto& [id, node] : facts_.nodes) {
    if (!node.troubled_nics.empty()) troubled[id] = static_cast<double>(node.troubled_nics.size());
  }
  if (!troubled.empty()) {
    const std::string matcher = one_of("instance", greatest_keys(troubled, kMostNamesInQuery)) +
                                ",counter=~" + promql_string(kNicCounters);
    ask("RDMA counters",
        fmt::format("max by (instance, device, port, counter) ({}) > 0",
                    over("increase", select(kRdmaSeries.events.name, matcher))),
        [this](const QueryRow& row) {
          if (NicFacts* nic = find_in(facts_.nodes[row["instance"]].troubled_nics, nic_name(row)))
            nic->events[row["counter"]] = row.value;
        });
  }
  ask_of_recent_errors();
  ask_of_sources();
  return std::exchange(round_, {});
}

void Questions::ask_of_paths(const std::string& matcher) {
  const auto path = [this](const QueryRow& row) -> ProbedPath& {
    return facts_.paths[{row["instance"], row["peer"], row["path"]}];
  };
  for (const Part part : kBothParts) {
    ask("probed paths", mesh_counts(kMeshSeries.probes.name, matcher, part),
        [=](const QueryRow& row) { path(row).sent.*part = row.value; });
    ask("probed paths", mesh_counts(kMeshSeries.lost.name, matcher, part),
        [=](const QueryRow& row) {
          ProbedPath& probed = path(row);
          const auto is = [&](LossDirection direction) {
            return row["direction"] == kLossDirections[static_cast<std::size_t>(direction)];
          };
          // GCC 12 applies .* to a copy of the result of ?:, so this takes two steps.
          Rise& lost = is(LossDirection::back) ? probed.lost_returning : probed.lost;
          lost.*part = std::max(lost.*part, row.value);  // both matchers may find it
          if (is(LossDirection::unknown)) probed.direction_is_known = false;
        });
  }
}

// Asks which other nodes read from the sources that jobs wait for.
void Questions::ask_of_sources() {
  // Of a job's time. It is far below the usual threshold, so only sources that cannot matter are
  // left out.
  constexpr double kWorthAsking = 0.001;
  std::map<std::string, double> waited;
  for (const auto& [id, parts] : facts_.jobs) {
    for (const auto& [node, part] : parts) {
      for (const auto& [source, seconds] : part.sources) {
        if (seconds > kWorthAsking * part.watched) waited[source] += seconds;
      }
    }
  }
  if (waited.empty()) return;
  const std::set<std::string> sources = greatest_keys(waited, kMostNamesInQuery);
  for (const auto& [name, label] :
       {std::pair<std::string, const char*>{kPeerSeries.bytes.name, "peer"},
        {std::string(kFileWaitSeries.wait_seconds.name) + "_count", "mountpoint"}}) {
    ask("users of storage",
        fmt::format("max by (instance, {}) ({}) > 0", label,
                    over("increase", select(name, one_of(label, sources)))),
        [this, label = label](const QueryRow& row) {
          facts_.nodes[row["instance"]].sources_read.insert(row[label]);
        });
  }
  const std::string calls = select(std::string(kRemoteMountSeries.nfs_latency.name) + "_count",
                                   one_of("mountpoint", sources));
  ask("NFS servers",
      fmt::format(
          "topk by (instance, mountpoint) (1, sum by (instance, mountpoint, server) ({})) > 0",
          over("increase", calls)),
      [this](const QueryRow& row) {
        NodeFacts& node = facts_.nodes[row["instance"]];
        node.nfs_servers[row["mountpoint"]] = row["server"];
        node.sources_read.insert(row["mountpoint"]);
      });
}

}  // namespace whystall
