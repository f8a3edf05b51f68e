// What both programs do first and last.
#pragma once

#include <functional>
#include <string>

#include "base/result.h"

namespace whystall {

void start_logging(const std::string& program, const std::string& level);

// Tunes malloc for a long-lived process. By default glibc gives each thread a heap of its own, and
// once a large block has been freed, it keeps such blocks in those heaps too. Each heap then stays
// at its peak, and memory creeps up.
void keep_heap_small();

// Prints the error, if there is one, and ends the process with the status that was returned.
[[noreturn]] void run_and_exit(std::string_view program, const std::function<Result<int>()>& work);

}  // namespace whystall
