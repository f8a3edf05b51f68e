#include "base/program/process.h"

#include <malloc.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include "base/text.h"

namespace whystall {

void start_logging(const std::string& program, const std::string& level) {
  spdlog::set_default_logger(spdlog::stderr_logger_mt(program));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S%z %l: %v");
  spdlog::set_level(spdlog::level::from_str(level));
}

void run_and_exit(std::string_view program, const std::function<Result<int>()>& work) {
  Result<int> status;
  try {
    status = work();
  } catch (const std::exception& error) {
    status =
        fail(ErrorKind::failed, std::string("internal error: ") + error.what(), "please report it");
  }
  if (!status) {
    const Error& error = status.error();
    std::string text = fmt::format("{}: {}\n", program, printable(error.what));
    if (!error.remedy.empty()) text += "  fix: " + printable(error.remedy) + "\n";
    std::fputs(text.c_str(), stderr);
  }
  // A thread may still be inside gRPC or a driver's library, whose destructors must not run.
  std::fflush(nullptr);
  std::_Exit(status ? *status : static_cast<int>(status.error().kind));
}

void keep_heap_small() {
  // All threads share two heaps.
  ::mallopt(M_ARENA_MAX, 2);
  // A large block, such as a scrape's page, goes back to the kernel when it is freed.
  ::mallopt(M_MMAP_THRESHOLD, 256 << 10);
  // Keep some free memory, or each tick would return its memory and fault it in again.
  ::mallopt(M_TRIM_THRESHOLD, 2 << 20);
  // No fast bins, which glibc would have to merge before each large allocation.
  ::mallopt(M_MXFAST, 0);
}

}  // namespace whystall
