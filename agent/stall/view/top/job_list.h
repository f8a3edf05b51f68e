#pragma once

#include "stall/view/top/line.h"
#include "stall/view/top/state.h"

namespace whystall {

// The heading, and a line for each job. The chosen one, which may be null, is marked.
Lines job_table(const Overview& overview, const std::vector<const JobReport*>& jobs,
                const JobReport* chosen, const Style& style);

// Top's first page: that table, the chosen job's verdict and the node's findings.
Lines jobs_page(const Overview& overview, const TopState& state, std::size_t rows,
                const Style& style);

}  // namespace whystall
