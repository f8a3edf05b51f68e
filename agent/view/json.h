// The JSON outputs. The docs describe the fields; they may be added to, never renamed.
#pragma once

#include <string>
#include <vector>

#include "model/collector.h"
#include "model/privileges.h"
#include "model/report.h"

namespace whystall {

std::string report_json(const Report& report);
std::string doctor_json(const std::vector<CollectorStatus>& statuses, const Capabilities& held);

}  // namespace whystall
