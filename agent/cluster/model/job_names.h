// What jobs are called, and which of them a user means.
#pragma once

#include <set>
#include <string>
#include <string_view>

#include "base/result.h"

namespace whystall {

using NodeId = std::string;  // the label `instance`

struct JobNames {
  std::string workload;  // the agents' ID, with no node or cluster added
  std::string name;
  std::string owner;
  std::string alias;  // as squeue has an array's task or a heterogeneous job's part: 1_6, 7+1
  std::string namespace_name;
  std::set<std::string> pods;

  // Takes the names that `more` has.
  void add(const JobNames& more);
  // The number of the array that the job is a task of; empty if there is none.
  std::string array() const;
};

// Whether the ID is unique only on its node, so that two nodes can give it to unrelated jobs.
// deploy/prometheus/rules.yml has the same list.
bool is_local_id(std::string_view workload);

// "process/7 on gpu3", "slurm/7 in east". The node and the cluster may be empty.
std::string shown_id(std::string_view workload, std::string_view node, std::string_view cluster);

// What was typed, without a step or what shown_id() adds.
std::string plain_name(std::string_view typed);

struct ClusterFacts;

// The keys in facts.jobs. There are several for an array, a heterogeneous job, or the pods of one
// name in one namespace. It fails if unrelated jobs match.
Result<std::set<std::string>> jobs_called(const std::string& typed, const ClusterFacts& facts);

}  // namespace whystall
