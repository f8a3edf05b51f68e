#pragma once

#include "base/result.h"
#include "config/settings.h"

namespace whystall {

// What only the agent cares about: the files and the variables that its settings lead to.
// The file of peers may well be written only after the agent has started.
Result<> check_agent(const Settings& settings, bool needs_peers_file);

// It is copied to a thread that may outlive the agent, so it must own what it uses.
using ReadSettings = std::function<Result<Settings>()>;

// Samples and serves until SIGINT or SIGTERM. On SIGHUP it takes over what `read_again` returns.
Result<> run_agent(const Settings& settings, const ReadSettings& read_again);

}  // namespace whystall
