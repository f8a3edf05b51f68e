// Whose fault a job's loss is, and where to turn. Findings and a job's story must agree on this.
#pragma once

#include "cluster/rules/context.h"

namespace whystall {

// What the part mostly waits for; empty if the reason has nothing to do with a source.
std::string main_source(const JobOnNode& part, const std::string& reason);

// Of the nodes but these.
std::size_t count_other_readers(const ClusterContext& context, const std::set<std::string>& sources,
                                const NodeIds& nodes);

// Whether the job would take the trouble along to any node: its code, its settings or its limits.
bool is_jobs_own(const std::string& reason);

// What to do about a straggler's node. Empty unless the node is at fault, and no link that
// `findings` name.
std::string node_fault(const ClusterContext& context, const ClusterJob& job, const NodeId& node,
                       const std::string& reason, const std::vector<ClusterFinding>& findings);

// Empty if the node no longer has anything to show.
std::string diagnose_advice(const ClusterContext& context, const ClusterJob& job,
                            const std::string& node_name, const std::string& reason);

// Where the job's hang began. A node that only stands in a collective waits for another, which may
// just be validating, so it counts only if all do.
NodeIds hung_nodes(const JobOnNodes& parts);

// Whether the finding is about a job alone, as against a server, a link or a node with several.
bool is_of_one_job(const ClusterFinding& finding);

}  // namespace whystall
