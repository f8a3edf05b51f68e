#pragma once

#include <string>

#include "stall/model/report.h"

namespace whystall {

// Compares each job with itself in an earlier report. Jobs are matched by ID. One that was
// restarted has a new ID, so the command is tried next, and last the only jobs of both reports are
// paired.
void compare_with_baseline(const Report& earlier, const std::string& name, Report& report);

}  // namespace whystall
