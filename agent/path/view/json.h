// The JSON of path and explain. Fields may be added to, never renamed.
#pragma once

#include <string>

#include <nlohmann/json_fwd.hpp>

#include "path/model/path.h"

namespace whystall {

nlohmann::ordered_json path_value(const PathReport& report);
std::string path_json(const PathReport& report);
std::string explanation_json(const Explanation& explanation);

}  // namespace whystall
