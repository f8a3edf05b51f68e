#pragma once

#include <string>

#include "cluster/model/report.h"
#include "view/style.h"

namespace whystall {

std::string cluster_text(const ClusterReport& report, const Style& style);
std::string cluster_json(const ClusterReport& report);
std::string cluster_page(const ClusterReport& report);

}  // namespace whystall
