// Puts a fault, and the doubt about its place, into words.
#pragma once

#include "path/rules/locate.h"

namespace whystall {

// `what` follows the place, such as "loses 5%". `advice` is for the place, once it is known.
PathFinding finding_for(const Fault& fault, Reports reports, PathProblem kind,
                        const std::string& what, const std::string& advice);

// "a, b and c", with the report's names. A long list is cut.
std::string list_of(const PathReport& report, const std::vector<std::string>& addresses);

}  // namespace whystall
