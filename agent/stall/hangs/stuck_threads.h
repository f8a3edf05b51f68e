// Says where a hung job's threads stand, what they wait for, and what to do about it.
#pragma once

#include "stall/hangs/standing.h"

namespace whystall {

// Fills in its threads, its subject and its advice.
void describe_hang(const TaskTable& tasks, const Job& job, const std::vector<Standing>& ranks,
                   Hang& hang);

}  // namespace whystall
