// The stacks behind a loss, as a flame graph and in the folded format that such graphs are made of.
#pragma once

#include "stall/model/report.h"
#include "view/markup.h"

namespace whystall {

// Nothing if the verdict has no stacks.
Html flame_graph(const Verdict& verdict);

// A line for each stack: its job, its frames from the outermost, what it was doing, and the
// microseconds lost.
std::string folded_stacks(const Report& report);

}  // namespace whystall
