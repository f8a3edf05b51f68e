#pragma once

#include <string>
#include <vector>

#include "stall/model/spell.h"
#include "view/style.h"

namespace whystall {

std::string incidents_text(const std::vector<Incident>& incidents, const Style& style);
std::string incidents_json(const std::vector<Incident>& incidents);

}  // namespace whystall
