// How far a time namespace's clocks are ahead of the kernel's own, which BPF programs read.
#pragma once

#include <string_view>

#include "base/time.h"

namespace whystall {

struct ClockOffsets {
  Nanos monotonic = 0;
  Nanos boot = 0;
};

// Given /proc/PID/timens_offsets, which a kernel with no time namespaces lacks.
ClockOffsets parse_clock_offsets(std::string_view text);

const ClockOffsets& own_clock_offsets();

}  // namespace whystall
