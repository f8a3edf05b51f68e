// Reads the stacks of threads that sleep, which BPF sees only as they fall asleep. The walk is that
// of bpf/python/walk.h.
#pragma once

#include "collect/python/process_memory.h"
#include "collect/python/raw_stacks.h"

namespace whystall {

// `threads` has the thread pointer of each. One that runs no Python code, or whose frames do not
// hold together because it has woken, is left out.
std::vector<RawStack> read_sleeping_stacks(const ProcessMemory& memory,
                                           const ws_interpreter& interpreter,
                                           const std::map<Tid, RemoteAddress>& threads, Nanos now);

}  // namespace whystall
