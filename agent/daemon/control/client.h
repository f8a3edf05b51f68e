#pragma once

#include "base/descriptor.h"
#include "feed/observation.h"
#include "stall/model/job_summary.h"
#include "store/recording.h"

namespace whystall {

// With no name, those of all the jobs that the caller may see.
Result<std::vector<JobSummary>> ask_for_summaries(const Descriptor& link, const std::string& job);
Result<std::vector<Incident>> ask_for_incidents(const Descriptor& link);
Result<Recording> ask_for_incident(const Descriptor& link, const std::string& file);

// The ID of the Slurm job that this command runs in.
std::optional<std::string> own_slurm_job();

// Like observe(), but with the agent's frames. If `last` is not 0, it covers that much of the
// agent's history and nothing live. Returns false if the agent went away early; what was seen until
// then is still worth a report.
Result<bool> observe_through_agent(const Descriptor& link, const Settings& settings, Nanos duration,
                                   Nanos last, const Pacer& pacer, const ObservationHooks& hooks);

}  // namespace whystall
