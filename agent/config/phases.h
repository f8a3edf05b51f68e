// The config's additions to the table of phases.
#pragma once

#include <vector>

#include "config/keys.h"
#include "config/settings.h"

namespace whystall {

Keys phase_keys(std::vector<PhaseSetting>& phases);

}  // namespace whystall
