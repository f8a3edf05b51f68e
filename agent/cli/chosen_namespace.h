#pragma once

#include <optional>

#include "base/descriptor.h"
#include "config/settings.h"

namespace whystall {

// The network namespace with this name or path, or else that of the selected process or job. With
// neither, the descriptor is empty.
Result<Descriptor> open_chosen_namespace(const Settings& settings,
                                         const std::optional<std::string>& name);

}  // namespace whystall
