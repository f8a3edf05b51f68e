// Turns the records of whystall/sched.h into the model's types.
#pragma once

#include <string_view>

#include "frame/frame.h"

namespace whystall {

// One record of the ring buffer. Returns false for a stack, which is another collector's.
bool add_record(std::string_view bytes, Frame& frame);

// The whole output of the task iterator.
void add_snapshots(std::string_view bytes, Frame& frame);

}  // namespace whystall
