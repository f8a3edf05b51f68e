#pragma once

#include "cli/options.h"
#include "path/model/path.h"

namespace whystall {

// Empty without --baseline. Fails if it has none of the reports' targets.
Result<std::vector<PathReport>> load_baselines(const Options& options,
                                               const std::vector<PathReport>& reports);

}  // namespace whystall
