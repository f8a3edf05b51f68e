#pragma once

#include "base/descriptor.h"
#include "feed/observation.h"
#include "stall/model/job_summary.h"

namespace whystall {

Result<JobSummary> ask_for_summary(const Descriptor& link, const std::string& job);

// Like observe(), but with the agent's frames. If `last` is not 0, it covers that much of the
// agent's history and nothing live. Returns false if the agent went away early; what was seen until
// then is still worth a report.
Result<bool> observe_through_agent(const Descriptor& link, const Settings& settings, Nanos duration,
                                   Nanos last, const Pacer& pacer, const ObservationHooks& hooks);

}  // namespace whystall
