#include "collect/python/cpu_clock.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <utility>

#include "frame/stacks.h"
#include "whystall/python.h"

namespace whystall {
namespace {

constexpr Nanos kShortestPeriod = kMillisecond;
// If the clock is due before the kernel's own tick, each sleep sets the CPU's timer twice, which is
// slow in a virtual machine. So the period grows by this much for each sleep in a second.
constexpr Nanos kPeriodForEachSleep = 20 * kMicrosecond;
// It grows to just over the usual tick of 4 ms, since more would hide short steps that never sleep.
constexpr Nanos kMostPeriodForSleeps = 5 * kMillisecond;
// A new period starts afresh, so a thread that never reached one between changes would go unseen.
constexpr Nanos kMostTimeBetweenSamples = 50 * kMillisecond;
// For a thread that is always busy. It is not round, so as not to fall into step with a loop.
constexpr Nanos kClosePeriod = 10'310 * kMicrosecond;
// A shorter time says too little of how busy the thread is.
constexpr Nanos kShortestMeasurement = 50 * kMillisecond;

}  // namespace

Nanos clock_period(SamplingPace pace, double busy, double sleeps_per_second) {
  const Nanos longest = pace == SamplingPace::close ? kClosePeriod : kLongestClockPeriod;
  const auto times = [](double factor, Nanos time) {
    return static_cast<Nanos>(factor * static_cast<double>(time));
  };
  const Nanos for_sleeps = std::min({times(sleeps_per_second, kPeriodForEachSleep),
                                     times(busy, kMostTimeBetweenSamples), kMostPeriodForSleeps});
  return std::clamp(std::max(times(busy, longest), for_sleeps), kShortestPeriod, longest);
}

Result<CpuClock> CpuClock::start(Tid tid, const Descriptor& program) {
  perf_event_attr attributes{};
  attributes.size = sizeof(attributes);
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_CPU_CLOCK;
  attributes.sample_period = WS_FIRST_CLOCK_PERIOD_NS;
  attributes.disabled = 1;
  Descriptor event(static_cast<int>(
      ::syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC)));
  if (!event && errno == EACCES) {
    return fail(ErrorKind::unsupported,
                "it cannot be sampled while it runs: perf events take CAP_SYS_ADMIN where "
                "kernel.perf_event_paranoid is above 2");
  }
  if (!event || ::ioctl(event.get(), PERF_EVENT_IOC_SET_BPF, program.get()) != 0 ||
      ::ioctl(event.get(), PERF_EVENT_IOC_ENABLE, 0) != 0) {
    return fail_errno("sample it with a perf event while it runs", errno);
  }
  return CpuClock(std::move(event));
}

CpuClock::CpuClock(Descriptor event)
    : event_(std::move(event)), period_(WS_FIRST_CLOCK_PERIOD_NS), adjusted_at_(monotonic_now()) {}

void CpuClock::adjust(SamplingPace pace) {
  const Nanos now = monotonic_now();
  Nanos ran = 0;
  if (now - adjusted_at_ < kShortestMeasurement || ::read(event_.get(), &ran, sizeof(ran)) <= 0)
    return;
  const double seconds = to_seconds(now - std::exchange(adjusted_at_, now));
  const double busy = to_seconds(ran - std::exchange(ran_, ran)) / seconds;
  // None are counted while the scheduler's hooks rest.
  if (sleeps_ > 0) sleeps_per_second_ = static_cast<double>(std::exchange(sleeps_, 0)) / seconds;
  Nanos period = clock_period(pace, busy, sleeps_per_second_);
  if (period != period_ && ::ioctl(event_.get(), PERF_EVENT_IOC_PERIOD, &period) == 0)
    period_ = period;
}

}  // namespace whystall
