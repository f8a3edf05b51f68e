// What both programs do first and last.
#pragma once

#include <functional>
#include <string>

#include "base/result.h"

namespace whystall {

void start_logging(const std::string& program, const std::string& level);

// Left alone, glibc gives each thread a heap of its own, and after the first large page keeps such
// blocks there too. Each of those heaps then stays at its peak, so a long-lived process creeps up.
void keep_heap_small();

// Prints the error, if there is one, and ends the process with the status that was returned.
[[noreturn]] void run_and_exit(std::string_view program, const std::function<Result<int>()>& work);

}  // namespace whystall
