// What a metrics store knows of a cluster over a window. Any text may come from a job or a switch.
#pragma once

#include <compare>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/time.h"
#include "cluster/model/bill.h"
#include "cluster/model/job_names.h"

namespace whystall {

using NodeIds = std::set<NodeId>;

// Over the whole window, and over its last part, which says whether a trouble still goes on.
struct Rise {
  double whole = 0;
  double recent = 0;

  void operator+=(const Rise& more) {
    whole += more.whole;
    recent += more.recent;
  }
};

struct NicFacts {
  std::map<std::string, Rise> findings;  // by kind: 1 if the agent had it
  std::map<std::string, double> events;
  double bandwidth_drop = 0;
};

struct NodeFacts {
  std::string hostname;
  std::set<std::string> addresses;  // IP and MAC
  bool reports_now = false;
  bool sees_jobs = false;
  bool sees_rdma = false;
  bool probes = false;
  std::map<std::string, NicFacts> troubled_nics;
  std::set<std::string> sources_read;              // of those that stall some job
  std::map<std::string, std::string> nfs_servers;  // by mount point
  std::string cluster;                             // the label of that name
};

// The best change that a node's agent has found.
struct NodeFix {
  std::string setting;
  std::string from;
  std::string to;
  std::string request;  // to the scheduler, as in --cpus-per-task=4
  std::optional<double> speedup;
  std::string text;
};

// What a node's agent says of one reason for a job's loss. Only a summary has more than the fix.
struct NodeWords {
  std::optional<NodeFix> fix;
  std::vector<std::string> evidence;
  std::vector<std::string> code;
};

// Unix times. The default overlaps every other.
struct Stay {
  double from = 0;
  double until = std::numeric_limits<double>::infinity();

  bool overlaps(const Stay& other) const { return from <= other.until && other.from <= until; }
};

// One job on one node. Times are seconds, summed over its ranks there.
struct JobOnNode {
  double watched = 0;
  double checkpointing = 0;
  std::optional<double> gpu_lost;
  double gpu_measured = 0;  // summed over its GPUs; 0 if it is not known
  // These four hold stalled seconds.
  std::map<std::string, double> ranks;
  std::map<std::string, double> hops;
  std::map<std::string, double> reasons;
  std::map<std::string, double> sources;
  bool runs_now = false;
  std::string recent_rank;  // the worst in the recent part
  double recent_stall_ratio = 0;
  // Seconds by part, counted once for all ranks. Agents before whystall_job_seconds_total have
  // none.
  std::map<std::string, double> time;
  double recent_input_ratio = 0;
  std::map<std::string, double> overhead_verdicts;  // by reason: how many scrapes had it
  JobNames names;
  // Of its ranks here that wait for each other or for other nodes. Older agents do not say.
  std::optional<double> lockstep_gpus;
  Stay stay;                                      // only known for a job that may have moved
  std::string hang;                               // its reason, if the job hangs here now
  bool is_undecided = false;                      // the verdict is `unknown`
  std::map<std::string, NodeWords> explanations;  // by reason
  // These are only there for a job that was asked for, and cover all losses and not only stalls.
  std::map<std::string, double> losses;  // by reason; only their proportions count
  std::map<std::string, double> rank_losses;
  double deadlocked = 0;  // seconds in which all of the job's nodes hung in a collective
  // These two are from a summary.
  std::map<std::string, std::string> rank_reasons;
  double world_size = 0;
};

using JobOnNodes = std::map<NodeId, JobOnNode>;

struct PortKey {
  std::string device;
  std::string interface;

  std::string name() const { return interface.empty() ? device : device + " " + interface; }
  auto operator<=>(const PortKey&) const = default;
};

struct LldpNeighbour {
  std::string name;
  std::string port;
  std::string chassis;
};

struct PortFacts {
  std::optional<bool> up;
  std::optional<double> sending;  // bytes a second, recently
  double line_rate = 0;
  std::map<std::string, Rise> errors;  // those that rose, by kind
  bool errors_are_current = false;     // whether the recent part was measured
  std::vector<LldpNeighbour> neighbours;
  std::set<std::string> addresses;
  std::set<std::string> aliases;
};

struct ProbedPathKey {
  NodeId node;
  std::string member;  // an address
  std::string path;

  auto operator<=>(const ProbedPathKey&) const = default;
};

struct ProbedPath {
  Rise sent;
  Rise lost;  // on the way out, or in an unknown direction
  Rise lost_returning;
  bool direction_is_known = true;
};

struct MissingData {
  std::string what;
  std::string why;
  std::string remedy;
  bool is_failure = false;  // of a query, as against a part that is not deployed
};

// How much of the cluster the facts cover.
enum class Coverage : std::uint8_t { everything, nodes_of_a_job, summaries };

struct ClusterFacts {
  Nanos window = 0;
  Nanos recent = 0;
  std::map<NodeId, NodeFacts> nodes;
  NodeIds unscraped;
  std::map<std::string, JobOnNodes> jobs;
  std::map<PortKey, PortFacts> ports;
  std::set<std::string> switches_counting_errors;
  std::set<std::string> silent_switches;
  std::set<std::string> refused_subscriptions;
  // Only the paths from nodes that lose probes, and those through ports with errors.
  std::map<ProbedPathKey, ProbedPath> paths;
  double nodes_seeing_spray = 0;
  std::set<std::string> unreachable_members;  // that no neighbour reaches
  std::set<std::pair<NodeId, std::string>> silent_pairs;
  std::vector<MissingData> failures;
  Coverage coverage = Coverage::everything;
  std::optional<BillFacts> bill;
  std::vector<std::string> notes;

  const std::string& name_of(const NodeId& node) const {
    const auto found = nodes.find(node);
    return found == nodes.end() || found->second.hostname.empty() ? node : found->second.hostname;
  }
  std::string cluster_of(const NodeId& node) const {
    const auto found = nodes.find(node);
    return found == nodes.end() ? "" : found->second.cluster;
  }
  std::set<std::string> clusters() const {
    std::set<std::string> names;
    for (const auto& [id, node] : nodes) names.insert(node.cluster);
    names.erase("");
    return names;
  }
};

}  // namespace whystall
