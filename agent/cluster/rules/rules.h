// The rules for a cluster. They are pure functions of the facts that the queries have gathered, and
// each adds its findings.
//
// Order matters (see judge.cpp). Switch ports go first, then the mesh, then NICs, and each reports
// only what the earlier ones leave unexplained. Absent data is never taken for health or for a
// recovery: it is listed as missing.
//
// The facts are totals over the window and over its recent part, so the rules see that two things
// happened in the same window, and not in which order.
#pragma once

#include "cluster/rules/lossy_links.h"

namespace whystall {

using ClusterFindings = std::vector<ClusterFinding>;

// Storage that slows many, nodes that are slow by themselves, and stragglers.
void judge_stalls(const ClusterContext& context, const std::vector<ClusterJob>& jobs,
                  ClusterFindings& findings);

void judge_ports(const ClusterContext& context, const PathLosses& losses,
                 ClusterFindings& findings);
// The losses that no port explains.
void judge_mesh(const ClusterContext& context, const PathLosses& losses, ClusterFindings& findings);
// The NICs that no earlier finding names.
void judge_nics(const ClusterContext& context, ClusterFindings& findings);
void judge_uplinks(const ClusterContext& context, ClusterFindings& findings);

std::vector<MissingData> missing_data(const ClusterContext& context);

// What the probes over a link say.
std::vector<std::string> loss_evidence(const ClusterContext& context, const LossyLink& link);

}  // namespace whystall
