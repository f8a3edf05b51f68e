#pragma once

#include "base/result.h"
#include "config/settings.h"

namespace whystall {

// Samples and serves until SIGINT or SIGTERM.
Result<> run_agent(const Settings& settings);

}  // namespace whystall
