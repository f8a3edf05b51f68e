// One report on a job across its nodes: who the others wait for, why, and what to do.
#pragma once

#include "cluster/rules/context.h"

namespace whystall {

// The findings that it repeats are marked.
JobStory story_of(const ClusterContext& context, const ClusterJob& job,
                  std::vector<ClusterFinding>& findings);

// What keeps the story from speaking for all of the job.
std::vector<MissingData> missing_from_story(const ClusterContext& context, const ClusterJob& job);

}  // namespace whystall
