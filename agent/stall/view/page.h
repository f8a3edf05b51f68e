// A page to attach to a ticket. The verdict comes first.
#pragma once

#include <string>

#include "stall/model/overview.h"

namespace whystall {

std::string report_page(const Overview& overview, const std::string& host);

}  // namespace whystall
