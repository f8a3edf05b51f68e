// The kernel skips a program that is already running on the CPU, as when an interrupt cuts into it.
// The program cannot count that itself, so the kernel is asked, for every object that is loaded.
#pragma once

#include <cstdint>

struct bpf_object;

namespace whystall {

void follow_skipped_runs(const bpf_object* loaded);
void stop_following_skipped_runs(const bpf_object* object);

// Since the process began, so it never falls when an object is unloaded.
std::uint64_t count_skipped_runs();

}  // namespace whystall
