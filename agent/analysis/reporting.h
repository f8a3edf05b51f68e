#pragma once

#include "analysis/period.h"
#include "model/report.h"

namespace whystall {

Report make_report(const Period& window, double threshold);

}  // namespace whystall
