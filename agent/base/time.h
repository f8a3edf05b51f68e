#pragma once

#include <chrono>
#include <cstdint>
#include <ctime>

namespace whystall {

// A duration, or a point on CLOCK_MONOTONIC, which is the clock that BPF programs read.
using Nanos = std::int64_t;

inline constexpr Nanos kMillisecond = 1'000'000;
inline constexpr Nanos kSecond = 1'000'000'000;

constexpr double to_seconds(Nanos duration) { return static_cast<double>(duration) / kSecond; }

inline Nanos monotonic_now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

inline Nanos unix_now() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

inline Nanos thread_cpu_time() {
  timespec used{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return used.tv_sec * kSecond + used.tv_nsec;
}

}  // namespace whystall
