#include "stall/gpu/timeline.h"

#include "base/maps.h"
#include "base/numbers.h"

namespace whystall {
namespace {

// A span with too few samples borrows those of this long before it, which is a tick and a margin.
constexpr Nanos kSampleReach = 1500 * kMillisecond;

// Samples must cover this share of a span to stand for it, since a job's GPU use comes in bursts.
constexpr double kLeastCovered = 0.5;

// A process stays a GPU's user for a few ticks after NVML last listed it, so that its last ticks
// are still judged by that GPU.
constexpr Nanos kRememberUsers = 3 * kSecond;

}  // namespace

void GpuTimeline::add(const Frame& frame) {
  for (const auto& [gpu, samples] : frame.gpu_activity)
    activity_[gpu].insert(activity_[gpu].end(), samples.begin(), samples.end());
  for (const auto& [gpu, counters] : frame.node.gpu.devices) {
    for (const auto& [pid, memory] : counters.processes) {
      Use& use = users_[pid];
      use.memory[gpu] = std::max(use.memory[gpu], memory);
      use.seen_at = frame.time;
    }
  }
}

void GpuTimeline::drop_before(Nanos time) {
  for (auto& [gpu, samples] : activity_) {
    while (!samples.empty() && samples.front().end < time - kSampleReach) samples.pop_front();
  }
  std::erase_if(users_,
                [&](const auto& user) { return user.second.seen_at < time - kRememberUsers; });
}

std::optional<double> GpuTimeline::busy_share(GpuIndex gpu, Span span) const {
  const auto* samples = find_in(activity_, gpu);
  if (!samples) return std::nullopt;
  for (const Span wider : {span, Span{span.start - kSampleReach, span.end}}) {
    double busy = 0;
    Nanos covered = 0;
    for (const BusySample& sample : *samples) {
      const Nanos overlap = Span{sample.start, sample.end}.within(wider).length();
      covered += overlap;
      busy += sample.busy * static_cast<double>(overlap);
    }
    if (covered > 0 &&
        static_cast<double>(covered) >= kLeastCovered * static_cast<double>(span.length()))
      return ratio(busy, covered);
  }
  return std::nullopt;
}

bool GpuTimeline::lags(GpuIndex gpu, Span span) const {
  const auto* samples = find_in(activity_, gpu);
  if (!samples) return false;
  Nanos late = 0;
  for (const BusySample& sample : *samples) {
    if (sample.lags.value_or(false)) late += Span{sample.start, sample.end}.within(span).length();
  }
  return ratio(late, span.length()) > kLeastCovered;
}

std::map<GpuIndex, std::uint64_t> GpuTimeline::gpus_of(Pid pid) const {
  auto memory = value_in(users_, pid).memory;
  if (memory.empty()) return memory;
  const std::uint64_t most = largest_first(memory)[0].second;
  std::erase_if(memory, [&](const auto& entry) { return !is_real_holding(entry.second, most); });
  return memory;
}

}  // namespace whystall
