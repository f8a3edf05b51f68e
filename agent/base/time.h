#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <ctime>

#include "base/fields.h"

namespace whystall {

// A duration, or a point on the kernel's own CLOCK_MONOTONIC, which BPF programs read.
using Nanos = std::int64_t;

inline constexpr Nanos kMicrosecond = 1000;
inline constexpr Nanos kMillisecond = 1'000'000;
inline constexpr Nanos kSecond = 1'000'000'000;

constexpr double to_seconds(Nanos duration) { return static_cast<double>(duration) / kSecond; }

struct Span {
  Nanos start = 0;
  Nanos end = 0;

  Nanos length() const { return std::max<Nanos>(end - start, 0); }
  Span within(Span other) const { return {std::max(start, other.start), std::min(end, other.end)}; }
};
FIELDS(Span, 2, Stored<&T::start>, Stored<&T::end>)

// Eighteen years of uptime, which leaves room to add times up.
inline constexpr Span kAllTime{0, Nanos{1} << 59};

constexpr bool is_time(Nanos value) { return value >= kAllTime.start && value <= kAllTime.end; }

// The same in every time namespace. The process's own clock may differ from it, so never hand a
// point in time to a timer or a wait: give those the time that is left.
Nanos monotonic_now();

inline Nanos unix_now() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

inline Nanos time_on(clockid_t clock) {
  timespec time{};
  ::clock_gettime(clock, &time);
  return time.tv_sec * kSecond + time.tv_nsec;
}

inline Nanos thread_cpu_time() { return time_on(CLOCK_THREAD_CPUTIME_ID); }

}  // namespace whystall
