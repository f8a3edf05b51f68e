#pragma once

#include "feed/observation.h"
#include "store/recording.h"

namespace whystall {

// Feeds the hooks with the selected jobs of a recording: all of it, or what it takes to judge a
// part.
Result<> replay(Recording& recording, const Selection& selection, std::optional<Span> part,
                const ObservationHooks& hooks);

// For a selection that matched nothing in frames from the past.
Failure none_selected_in(const std::string& source);

// By the jobs that this part of it has. See frame/job_names.h.
Result<std::vector<std::string>> exact_names_in(Recording& recording, Span part,
                                                const std::vector<std::string>& names);

}  // namespace whystall
