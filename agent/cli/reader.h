// Only root can write to a cgroup, so only root is shown the commands that do.
#pragma once

#include <unistd.h>

#include "stall/model/overview.h"

namespace whystall {

inline void suit_to_reader(Report& report) {
  if (::geteuid() != 0) report.leave_out_commands();
}

inline Overview for_reader(Overview overview) {
  suit_to_reader(overview.report);
  return overview;
}

}  // namespace whystall
