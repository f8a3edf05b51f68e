// Makes a cluster's facts from what `whystall summary --json` has printed on its nodes.
#pragma once

#include "cluster/model/facts.h"

namespace whystall {

struct NodeSummary {
  std::string host;
  double start = 0;  // Unix time
  double end = 0;
  JobOnNode part;
  BilledPart billed;
};

// One JSON object, or several in a row, as a requeued job leaves them. The error names no file.
Result<std::vector<NodeSummary>> parse_summaries(std::string_view text);

ClusterFacts join_summaries(std::vector<NodeSummary> summaries);

}  // namespace whystall
