#pragma once

#include "cluster/model/facts.h"
#include "config/http_target.h"

namespace whystall {

// Asks a Prometheus, a few queries at a time. Fails only if the very first does; later failures
// are among the facts.
Result<ClusterFacts> gather_cluster_facts(HttpTarget prometheus, Nanos window,
                                          std::vector<std::string> matchers);

}  // namespace whystall
