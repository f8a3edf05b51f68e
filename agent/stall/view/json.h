// The JSON outputs. The docs describe the fields; they may be added to, never renamed.
#pragma once

#include <string>
#include <vector>

#include "frame/collector.h"
#include "frame/privileges.h"
#include "stall/model/report.h"

namespace whystall {

std::string report_json(const Report& report);
std::string doctor_json(const std::vector<CollectorStatus>& statuses, const Capabilities& held);

}  // namespace whystall
