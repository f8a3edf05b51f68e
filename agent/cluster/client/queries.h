#pragma once

#include "cluster/queries/questions.h"
#include "config/http_target.h"

namespace whystall {

// Asks a Prometheus, a few queries at a time. Fails only if the very first does, or if the job's
// name is ambiguous; later failures are among the facts.
Result<ClusterFacts> gather_cluster_facts(HttpTarget prometheus, const Inquiry& inquiry);

}  // namespace whystall
