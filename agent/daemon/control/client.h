#pragma once

#include "base/descriptor.h"
#include "feed/observation.h"
#include "stall/model/job_summary.h"

namespace whystall {

Result<JobSummary> ask_for_summary(const Descriptor& link, const std::string& job);

// What observe() does, through the agent. With `last`, it is that much of the past and no more.
// Returns false if the agent went away before the end, when what was seen is still worth a report.
Result<bool> observe_through_agent(const Descriptor& link, const Settings& settings, Nanos duration,
                                   Nanos last, const Pacer& pacer, const ObservationHooks& hooks);

}  // namespace whystall
