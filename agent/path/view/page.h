// Traced paths as a page to attach to a ticket, or as a section of another page.
#pragma once

#include <string>

#include "path/model/path.h"
#include "view/markup.h"

namespace whystall {

Html path_section(const PathReport& report);
std::string explanation_page(const Explanation& explanation);

}  // namespace whystall
