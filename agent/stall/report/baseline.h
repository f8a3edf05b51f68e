#pragma once

#include <string>

#include "stall/model/report.h"

namespace whystall {

// Sets each job beside itself in an earlier report. A job that was restarted for a fix has a new
// ID, so failing that it is matched by its command, and failing that a lone job by the lone job.
void compare_with_baseline(const Report& earlier, const std::string& name, Report& report);

}  // namespace whystall
