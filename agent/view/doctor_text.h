#pragma once

#include <string>
#include <vector>

#include "frame/collector.h"
#include "frame/privileges.h"
#include "view/style.h"

namespace whystall {

std::string doctor_text(const std::vector<CollectorStatus>& statuses, const Capabilities& held,
                        const Style& style);

}  // namespace whystall
