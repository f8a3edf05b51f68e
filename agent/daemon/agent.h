#pragma once

#include "daemon/plan.h"

namespace whystall {

// It is copied to a thread that may outlive the agent, so it must own what it uses.
using ReadSettings = std::function<Result<Settings>()>;

// Samples and serves until SIGINT or SIGTERM. On SIGHUP it takes over what `read_again` returns.
Result<> run_agent(const AgentPlan& plan, const ReadSettings& read_again);

}  // namespace whystall
