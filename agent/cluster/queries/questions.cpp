#include "cluster/queries/questions.h"

#include <fmt/format.h>

#include "base/maps.h"
#include "metrics/node_name_series.h"
#include "metrics/program_series.h"
#include "path/series/mesh_series.h"
#include "stall/series/subjects.h"

namespace whystall {
namespace {

// An agent whose sampling hangs goes on serving its last values. Past this age, at which its
// /healthz fails too, it counts as silent.
constexpr int kStuckSeconds = 30;
// The second round asks only about the worst nodes and sources, which bounds its queries and
// answers.
constexpr std::size_t kMostNamesInQuery = 512;
// Lower, since each address is searched for inside the label of every path.
constexpr std::size_t kMostAddressesInQuery = 16;
// A week's last fifth would take a job that ended yesterday for one that runs.
constexpr Nanos kLongestLately = 900 * kSecond;
constexpr std::array kBothParts{&Rise::whole, &Rise::recent};
constexpr std::string_view kNicCounters =
    "roce_adp_retrans|packet_seq_err|out_of_sequence|local_ack_timeout_err|rp_cnp_handled|"
    "np_cnp_sent|out_of_buffer|symbol_error|link_downed|rx_crc_errors_phy|port_xmit_wait|"
    "port_xmit_discards|retrans_timeout_events|unresponsive_remote_events|"
    "impaired_remote_conn_events";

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

std::string Questions::over(std::string_view function, const std::string& selector,
                            Part part) const {
  return fmt::format("{}({}[{}s])", function, selector,
                     (part == &Rise::whole ? facts_.window : facts_.recent) / kSecond);
}

std::string Questions::lately(std::string_view function, const std::string& selector) const {
  return fmt::format("{}({}[{}s])", function, selector,
                     std::min(facts_.recent, kLongestLately) / kSecond);
}

// Queries use max, not sum, so that a series that two scrapers have stored counts once.
std::vector<Question> Questions::first_round() {
  if (facts_.coverage == Coverage::everything) {
    nodes_.cut_by("instance", keys_of(facts_.nodes));
    switches_.cut_by("switch", switch_names_);
  }
  ask_of_jobs();
  ask_of_verdicts();
  ask_of_nodes();
  if (facts_.coverage == Coverage::everything) {
    ask_of_mesh();
    ask_of_switches();
  }
  return std::exchange(round_, {});
}

void Questions::ask_of_nodes() {
  const auto node = [this](const QueryRow& row) -> NodeFacts& {
    return facts_.nodes[row["instance"]];
  };
  const auto nic = [=](const QueryRow& row) -> NicFacts& {
    return node(row).troubled_nics[nic_name(row)];
  };
  ask("nodes' addresses",
      fmt::format("max by (instance, address, mac) ({})",
                  over("last_over_time", select_(kNodeNameSeries.interfaces.name))),
      [=](const QueryRow& row) {
        node(row).addresses.insert({row["address"], row["mac"]});
      });
  ask("collectors",
      fmt::format("max by (instance, collector) ({}) unless on (instance) {} > {}",
                  lately("last_over_time",
                         select_(kCollectorSeries.up.name, one_of("collector", {"sched", "rdma"}))),
                  select_(kProgramSeries.snapshot_age.name), kStuckSeconds),
      [=](const QueryRow& row) {
        node(row).reports_now = true;
        (row["collector"] == "rdma" ? node(row).sees_rdma : node(row).sees_jobs) = row.value > 0;
      });
  ask(nodes_of_job_.empty() ? Reach() : nodes_, "scrape targets",
      fmt::format("max by (instance) ({} == 0 and on (job) {})", select_("up"),
                  select_(kNodeNameSeries.host_name.name)),
      [this](const QueryRow& row) { facts_.unscraped.insert(row["instance"]); });
  for (const Part part : kBothParts) {
    ask("RDMA findings",
        fmt::format("max by (instance, device, port, kind) ({})",
                    over("max_over_time", select_(kRdmaSeries.findings.name), part)),
        [=](const QueryRow& row) { nic(row).findings[row["kind"]].*part = 1; });
  }
  ask("RDMA bandwidth",
      fmt::format("max by (instance, device, port) ({})",
                  over("max_over_time", select_(kRdmaSeries.bandwidth_drop.name))),
      [=](const QueryRow& row) { nic(row).bandwidth_drop = row.value; });
}

std::string Questions::mesh_counts(std::string_view metric, const std::string& matcher,
                                   Part part) const {
  return fmt::format("max by (instance, peer, path, direction) ({}) > 0",
                     over("increase", select_(metric, matcher), part));
}

std::string Questions::silent_peers(std::string_view by) const {
  return fmt::format("max by ({}) ({}) == 0", by,
                     over("max_over_time", select_(kMeshSeries.peer_up.name), &Rise::recent));
}

void Questions::ask_of_mesh() {
  ask("lost probes",
      fmt::format("max by (instance) ({}) > 0",
                  over("increase", select_(kMeshSeries.all_lost.name))),
      [this](const QueryRow& row) { losing_nodes_[row["instance"]] = row.value; });
  ask("the mesh",
      fmt::format("max by (instance) ({}) > 0",
                  over("rate", select_(kMeshSeries.round_trips.name), &Rise::recent)),
      [this](const QueryRow& row) { facts_.nodes[row["instance"]].probes = true; });
  ask("peers", silent_peers("instance, peer"),
      [this](const QueryRow& row) { facts_.silent_pairs.emplace(row["instance"], row["peer"]); });
  ask("spraying",
      fmt::format("count(count by (instance) ({}))",
                  mesh_counts(kMeshSeries.probes.name, "path=" + promql_string(kSprayedPath),
                              &Rise::recent)),
      [this](const QueryRow& row) { facts_.nodes_seeing_spray += row.value; });
}

std::vector<Question> Questions::second_round() {
  if (!losing_nodes_.empty())
    ask_of_paths(Reach().only("instance", greatest_keys(losing_nodes_, kMostNamesInQuery)), {});
  std::set<std::string> silent;
  for (const auto& [node, peer] : facts_.silent_pairs) silent.insert(peer);
  if (!silent.empty())
    ask(Reach().only("peer", silent), "peers", silent_peers("peer"),
        [this](const QueryRow& row) { facts_.unreachable_members.insert(row["peer"]); });
  std::map<std::string, double> addresses;
  for (const auto& [key, port] : facts_.ports) {
    if (port.errors.empty()) continue;
    for (const std::string& address : port.addresses)
      addresses[address] = total_of(port.errors).whole;
  }
  if (!addresses.empty()) {
    const std::string any = any_of_texts(greatest_keys(addresses, kMostAddressesInQuery));
    ask_of_paths(nodes_, "path=~" + promql_string("(.* )?(" + any + ")( .*)?"));
  }

  std::map<NodeId, double> troubled;
  for (const auto& [id, node] : facts_.nodes) {
    if (!node.troubled_nics.empty()) troubled[id] = static_cast<double>(node.troubled_nics.size());
  }
  if (!troubled.empty()) {
    const std::string matcher = "counter=~" + promql_string(kNicCounters);
    ask(Reach().only("instance", greatest_keys(troubled, kMostNamesInQuery)), "RDMA counters",
        fmt::format("max by (instance, device, port, counter) ({}) > 0",
                    over("increase", select_(kRdmaSeries.events.name, matcher))),
        [this](const QueryRow& row) {
          if (NicFacts* nic = find_in(facts_.nodes[row["instance"]].troubled_nics, nic_name(row)))
            nic->events[row["counter"]] = row.value;
        });
  }
  ask_of_recent_errors();
  ask_of_sources();
  ask_of_chosen_jobs();
  ask_of_moved_jobs();
  return std::exchange(round_, {});
}

void Questions::ask_of_paths(const Reach& reach, const std::string& matcher) {
  const auto path = [this](const QueryRow& row) -> ProbedPath& {
    return facts_.paths[{row["instance"], row["peer"], row["path"]}];
  };
  for (const Part part : kBothParts) {
    ask(reach, "probed paths", mesh_counts(kMeshSeries.probes.name, matcher, part),
        [=](const QueryRow& row) { path(row).sent.*part = row.value; });
    ask(reach, "probed paths", mesh_counts(kMeshSeries.lost.name, matcher, part),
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
    ask(Reach(nodes_).only(label, sources), "users of storage",
        fmt::format("max by (instance, {}) ({}) > 0", label, over("increase", select_(name))),
        [this, label = label](const QueryRow& row) {
          facts_.nodes[row["instance"]].sources_read.insert(row[label]);
        });
  }
  const std::string calls = select_(std::string(kRemoteMountSeries.nfs_latency.name) + "_count");
  ask(Reach(nodes_).only("mountpoint", sources), "NFS servers",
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
