#pragma once

#include "config/settings.h"
#include "metrics/publish/plan.h"

namespace whystall {

enum class Occasion { start, config_check, reload };

// Settings that have passed every check, with what had to be read to check them.
struct AgentPlan {
  // Nothing has to be read again: control.group is a number, and the mesh has its list.
  Settings settings;
  PublisherPlan publishing;
};

// The one list of the agent's checks. It changes nothing on the machine, but may hang.
Result<AgentPlan> plan_agent(Settings settings, Occasion occasion, const ReadStep& step = {});

}  // namespace whystall
