#pragma once

#include "analysis/period.h"
#include "model/report.h"

namespace whystall {

Report make_report(const Period& window, double threshold);

// Whether any trainer waits on files enough to pay for the hooks that say more about it.
bool waits_for_io(const Period& period);

}  // namespace whystall
