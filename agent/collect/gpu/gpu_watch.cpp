#include "collect/gpu/gpu_watch.h"

#include <deque>

#include "base/time_namespace.h"
#include "collect/gpu/activity.h"
#include "host/hardware_counter.h"

namespace whystall {
namespace {

// More than twice in a tick, so that each tick finds fresh samples.
constexpr Nanos kActivityPeriod = 400 * kMillisecond;
// An idle GPU slows its link, so the best of the last 16 seconds is reported.
constexpr Nanos kLinkPeriod = 2 * kSecond;
constexpr std::size_t kLinksRemembered = 8;

constexpr std::array<std::pair<std::string_view, std::uint64_t>, 7> kThrottleReasons{{
    {"application_clocks", 0x2},
    {"power_cap", 0x4},
    {"hardware_slowdown", 0x8},
    {"sync_boost", 0x10},
    {"software_thermal", 0x20},
    {"hardware_thermal", 0x40},
    {"power_brake", 0x80},
}};

struct ActivityReader {
  Nvml nvml;
  GpuIndex gpu;
  ActivityLog log;

  std::vector<BusySample> operator()() {
    const auto samples = nvml.samples_after(gpu, log.last_stamp());
    const Nanos boot = time_on(CLOCK_BOOTTIME) - own_clock_offsets().boot;
    log.add(samples, {monotonic_now(), boot, unix_now()}, [&] { return nvml.busy_now(gpu); });
    return log.recent();
  }
};

struct LinkReader {
  Nvml nvml;
  GpuIndex gpu;
  GpuCounters fixed;
  bool copies_by_pcie = true;
  std::deque<PcieLink> links;
  Unwrapper replays;

  GpuCounters operator()() {
    if (fixed.uuid.empty()) {
      copies_by_pcie = !nvml.has_link_to_cpu(gpu);
      fixed = {.uuid = nvml.uuid(gpu), .model = nvml.model(gpu)};
      if (copies_by_pcie) fixed.best_link = nvml.best_link(gpu);
    }
    GpuCounters now = fixed;
    if (const auto count = nvml.pcie_replays(gpu))
      now.pcie_errors.named[std::string(kPcieReplays)].total = replays.total_after(*count);
    const PcieLink link = copies_by_pcie ? nvml.link(gpu) : PcieLink{};
    if (link.bytes_per_second() <= 0) return now;
    links.push_back(link);
    if (links.size() > kLinksRemembered) links.pop_front();
    now.link = std::ranges::max(links, {}, &PcieLink::bytes_per_second);
    return now;
  }
};

// Counts PCIe bytes by the driver's running count where that is usable, and else from samples of
// the rate.
struct PcieReader {
  struct Way {
    std::optional<std::uint64_t> counted;
    bool count_wraps = false;
    std::uint64_t total = 0;
  };

  Nvml nvml;
  GpuIndex gpu;
  std::array<Way, kDirections.size()> ways;
  Nanos read_at = monotonic_now();

  bool advance(Way& way, std::size_t direction, Nanos elapsed) const {
    const auto count = way.count_wraps ? std::nullopt : nvml.pcie_bytes(gpu, direction);
    const auto before = std::exchange(way.counted, count);
    if (count) {
      // A count of 32 bits can wrap several times between two readings, so it is given up.
      if (before && *count < *before) way.count_wraps = *before >> 32 == 0;
      if (before && *count >= *before) way.total += *count - *before;
      return true;
    }
    const auto rate = nvml.pcie_rate(gpu, direction);
    way.total += static_cast<std::uint64_t>(rate.value_or(0) * to_seconds(elapsed));
    return rate.has_value();
  }

  Counts operator()() {
    const Nanos now = monotonic_now();
    const Nanos elapsed = std::min(now - std::exchange(read_at, now), kOverdue);
    Counts counts;
    for (std::size_t direction = 0; direction < ways.size(); ++direction) {
      if (advance(ways[direction], direction, elapsed))
        counts.named[std::string(kDirections[direction])].total = ways[direction].total;
    }
    return counts;
  }
};

struct ThrottleReader {
  Nvml nvml;
  GpuIndex gpu;
  Counts times;
  Nanos read_at = monotonic_now();

  std::optional<Counts> operator()() {
    const auto reasons = nvml.throttle_reasons(gpu);
    const Nanos now = monotonic_now();
    const Nanos elapsed = std::min(now - std::exchange(read_at, now), kOverdue);
    if (!reasons) return std::nullopt;
    for (const auto& [name, bit] : kThrottleReasons) {
      times.named[std::string(name)].total +=
          (*reasons & bit) != 0 ? static_cast<std::uint64_t>(elapsed) : 0;
    }
    return times;
  }
};

}  // namespace

GpuWatch::GpuWatch(const Nvml& nvml, GpuIndex gpu)
    : activity_(kActivityPeriod, ActivityReader{nvml, gpu}),
      processes_(kSecond, [nvml, gpu] { return nvml.processes(gpu); }),
      link_(kLinkPeriod, LinkReader{nvml, gpu}),
      pcie_bytes_(kSecond, PcieReader{nvml, gpu}),
      throttled_(kSecond, ThrottleReader{nvml, gpu}) {}

void GpuWatch::await_first_pass(Nanos deadline) const {
  activity_.await_first_pass(deadline);
  processes_.await_first_pass(deadline);
  link_.await_first_pass(deadline);
}

GpuCounters GpuWatch::read(Nanos now, std::vector<BusySample>& activity) {
  for (const BusySample& sample : activity_.latest(now).value_or(std::vector<BusySample>())) {
    if (sample.end <= read_until_) continue;
    activity.push_back(sample);
    read_until_ = sample.end;
    sampled_ += sample.end - sample.start;
    busy_ += static_cast<Nanos>(sample.busy * static_cast<double>(sample.end - sample.start));
  }
  GpuCounters counters = link_.latest(now).value_or(GpuCounters());
  counters.sampled = sampled_;
  counters.busy = busy_;
  counters.processes = processes_.latest(now).value_or(counters.processes);
  counters.pcie_bytes = pcie_bytes_.latest(now).value_or(Counts());
  counters.throttled = throttled_.latest(now).value_or(Counts());
  return counters;
}

}  // namespace whystall
