// Totals over every BPF object that is loaded. They count from the process's start, so they never
// fall when one is unloaded.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/time.h"
#include "frame/shedding.h"
#include "whystall/meter.h"

struct bpf_object;

namespace whystall {

void follow_programs(const bpf_object* loaded, std::span<const ws_meter> meters);
void stop_following_programs(const bpf_object* object);

// The kernel skips a program that is already running on the CPU, as when an interrupt cuts into it.
// The program cannot count that itself, so the kernel is asked.
std::uint64_t count_skipped_runs();

struct ProgramsTime {
  std::vector<ByDetail<Nanos>> by_cpu;
  Nanos other = 0;  // of the hooks that never rest

  Nanos of(Detail detail) const;
};
ProgramsTime programs_time();

}  // namespace whystall
