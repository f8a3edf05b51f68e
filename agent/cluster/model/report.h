// The answer across nodes, switches and jobs. Views must clean its text.
#pragma once

#include <algorithm>

#include "cluster/model/facts.h"
#include "path/model/path.h"
#include "stall/model/reason.h"

namespace whystall {

struct ClusterRules {
  double threshold = kDefaultThreshold;
  bool adaptive_routing = false;  // for RoCE alone, so that probes cannot see it
  std::string job;                // empty for all
};

inline constexpr std::array<std::string_view, 6> kPartsOfTime{
    "input", "checkpoint", "overhead", "other_ranks", "compute", "unexplained"};

// A smaller part would be printed as 0%.
inline constexpr double kLeastShareShown = 0.005;

// How the node on which a job loses most has spent the window.
struct NodeTime {
  std::string node;
  std::map<std::string, double> shares;  // by part
  double lost_ratio = 0;
  double other_loss_ratio = 0;  // the part of that which is neither input nor checkpoints
  double deadlocked_ratio = 0;  // a part of that in turn
  std::string overhead_reason;
};

struct WorstRank {
  std::string node;
  std::string rank;
  double stall_ratio = 0;
  std::string reason;
  std::string source;
};

struct LateRank {
  std::string node;
  std::string rank;
  double lost_ratio = 0;
};

// The ranks that lose time for one reason.
struct Holdup {
  std::string reason;  // empty if they lose none, and only compute for longer than the others
  std::string source;
  std::vector<LateRank> ranks;  // the worst first
  std::set<std::string> nodes;
  double lost_ratio = 0;   // of the worst node, where ranks may be late by turns
  NodeWords explanation;   // from that node
  std::string node_fault;  // what to do about the node, if it is at fault
  std::string next_step;
};

enum class JobHealth : std::uint8_t { healthy, recovered, unknown, stalled, hung };

constexpr std::string_view name_of(JobHealth health) {
  return std::array{"healthy", "recovered", "unknown", "stalled",
                    "hung"}[static_cast<std::size_t>(health)];
}

// The one report on a job across its nodes.
struct JobStory {
  JobHealth health = JobHealth::healthy;
  std::string headline;
  bool has_ended = false;
  std::vector<Holdup> holdups;  // the worst first
  // The mean shares on the nodes that hold nothing up.
  std::map<std::string, double> others_time;
  std::size_t other_nodes = 0;
};

struct ClusterJob {
  std::string id;
  JobNames names;
  bool is_in_lockstep = true;  // or else it is a sweep, whose ranks each lose only their own time
  std::size_t nodes = 0;
  std::size_t ranks = 0;
  // With a GPU for each rank, and all ranks waiting for the slowest node.
  double gpu_lost_seconds = 0;
  bool gpu_is_measured = false;  // or else that is an upper bound
  // Of its worst node. Nodes may stall by turns too, so for several this is a lower bound.
  double stall_ratio = 0;
  double checkpoint_ratio = 0;
  std::optional<NodeTime> time;
  double median_stall_ratio = 0;
  std::map<std::string, double> hops;  // of the worst rank's node
  WorstRank worst;
  bool is_stalled = false;
  bool has_straggler = false;
  std::optional<JobStory> story;  // if the job was asked for

  // Whether no one rank accounts for most of the stall.
  bool stalls_by_turns() const { return 2 * worst.stall_ratio < stall_ratio; }
};

enum class Course : std::uint8_t { active, recovering, recovered };

constexpr std::string_view name_of(Course course) {
  return std::array{"active", "recovering", "recovered"}[static_cast<std::size_t>(course)];
}

struct ClusterFinding {
  std::string kind;
  Severity severity = Severity::info;
  Course course = Course::active;
  std::string subject;
  std::string text;
  std::vector<std::string> evidence;
  std::string advice;
  std::set<std::string> jobs;
  std::set<std::string> nodes;
  PortKey port;
  std::set<std::string> jobs_exposed;  // whether they are seen to suffer or not
  bool is_in_story = false;            // its job's story tells all that it does
};

// One job, owner, cause or server in the bill.
struct BillLine {
  std::string subject;
  GpuLoss loss;
  std::size_t jobs = 0;
  std::string reason;  // the largest; a server has none
  JobNames names;      // of a job
};

// Each list is by falling loss.
struct Bill {
  Nanos window = 0;
  Nanos recorded = 0;  // the part of it that came from the recording rules
  GpuLoss total;
  std::vector<BillLine> jobs;
  std::vector<BillLine> owners;
  std::vector<BillLine> causes;
  std::vector<BillLine> servers;
};

struct ClusterReport {
  Nanos window = 0;
  Nanos recent = 0;
  std::size_t nodes = 0;
  std::size_t switches = 0;
  std::vector<ClusterJob> jobs;          // by falling loss
  std::vector<ClusterFinding> findings;  // worst first
  std::vector<MissingData> missing;
  std::vector<std::string> notes;
  Coverage coverage = Coverage::everything;
  std::optional<Bill> bill;

  bool has_problem() const { return !findings.empty() && findings[0].severity != Severity::info; }
  bool has_failure() const { return std::ranges::any_of(missing, &MissingData::is_failure); }
  std::string_view status() const {
    return has_problem() ? "problem" : missing.empty() ? "healthy" : "incomplete";
  }
};

}  // namespace whystall
