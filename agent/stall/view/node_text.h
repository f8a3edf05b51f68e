#pragma once

#include "stall/model/report.h"
#include "view/style.h"

namespace whystall {

// Tables of the node's disks, GPUs, RDMA ports and bursts, for when there is no job to show.
std::string node_tables(const Report& report, const Style& style);

}  // namespace whystall
