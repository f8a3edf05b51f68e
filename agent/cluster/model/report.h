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
  std::string overhead_reason;
};

struct WorstRank {
  std::string node;
  std::string rank;
  double stall_ratio = 0;
  std::string reason;
  std::string source;
};

struct ClusterJob {
  std::string id;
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

  bool has_problem() const { return !findings.empty() && findings[0].severity != Severity::info; }
  bool has_failure() const { return std::ranges::any_of(missing, &MissingData::is_failure); }
  std::string_view status() const {
    return has_problem() ? "problem" : missing.empty() ? "healthy" : "incomplete";
  }
};

}  // namespace whystall
