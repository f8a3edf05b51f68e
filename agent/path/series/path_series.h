#pragma once

#include "metrics/series.h"
#include "path/model/path_update.h"

namespace whystall {

// Takes all targets at once, since it replaces the findings.
void record_paths(const std::vector<PathUpdate>& updates, Nanos now, SeriesStore& store);

}  // namespace whystall
