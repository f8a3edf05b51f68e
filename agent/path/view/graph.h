#pragma once

#include "path/model/path.h"
#include "view/markup.h"

namespace whystall {

// Every route, from the source at the top, with the links that the findings blame marked.
Html path_graph(const PathReport& report, const std::vector<PathFinding>& findings);

}  // namespace whystall
