// Whether a selection names a process. Live selection and the filter over frames both ask here, so
// that a --job means the same in both. Each adds the descendants of what matches by itself.
#pragma once

#include <string>
#include <vector>

#include "frame/selection.h"
#include "frame/tasks.h"

namespace whystall {

// Those of the selection's jobs that the process is in. A job is named as frame/job_names.h
// says, or as process/PID. Only the last can match if `facts` is null.
std::vector<std::string> selected_jobs_of(const Selection& selection, Pid pid,
                                          const ProcessFacts* facts);

// By its PID, its job or one of its cgroups.
bool is_selected(const Selection& selection, Pid pid, const ProcessFacts* facts);

}  // namespace whystall
