// The stand-in GPU that the stand-in libraries share, in the folder that $STAND_IN_GPU names.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <ctime>
#include <string>

namespace stand_in {

struct Kernel {
  std::int64_t start;
  std::int64_t end;
};

// tests/lab/gpu.py writes the first two.
struct Device {
  std::uint32_t generation;
  std::uint32_t width;
  std::atomic<std::uint32_t> context_count;
  std::array<std::atomic<pid_t>, 8> pids;  // of the latest contexts
  std::atomic<std::uint64_t> bytes_received;
  std::atomic<std::uint64_t> kernel_count;
  std::array<Kernel, 4096> kernels;
};

inline std::string folder() {
  const char* path = std::getenv("STAND_IN_GPU");
  if (!path) std::abort();
  return path;
}

// How this driver differs from the usual one. tests/lab/gpu.py lists the names.
inline bool has_quirk(const char* name) {
  return ::access((folder() + "/quirk." + name).c_str(), F_OK) == 0;
}

inline Device& device() {
  static Device* const shared = [] {
    const int file = ::open((folder() + "/device").c_str(), O_RDWR | O_CLOEXEC);
    if (file < 0 || ::ftruncate(file, sizeof(Device)) != 0) std::abort();
    return static_cast<Device*>(
        ::mmap(nullptr, sizeof(Device), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
  }();
  return *shared;
}

inline std::int64_t now(clockid_t clock = CLOCK_MONOTONIC) {
  timespec time{};
  ::clock_gettime(clock, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

}  // namespace stand_in
