#include "stall/gpu/copies.h"

#include <algorithm>

#include "base/numbers.h"

namespace whystall {
namespace {

// In bytes a second. Pageable memory is staged by one thread, and seldom goes faster than this.
constexpr double kFastestStaging = 12e9;

// Copies are assumed to be no slower than these, so any longer wait is for something else.
constexpr double kSlowestStaging = 2e9;     // bytes a second, from pageable memory
constexpr double kSlowestLinkShare = 0.25;  // of the link's speed, from pinned memory
constexpr double kSlowestCall = 50e-6;      // seconds for each call, however few its bytes

// Waiting that no kernel explains is believed down to this many bytes a second. It needs some
// limit, since it may be an artefact of NVML's coarse samples.
constexpr double kSlowestCopy = 20e6;

double time_in_calls(const CudaCounters& calls) {
  return static_cast<double>(calls.to_device().count) * kSlowestCall;
}

}  // namespace

double longest_likely_copy(const CudaCounters& calls, PcieLink link) {
  const double direct =
      link.bytes_per_second() > 0 ? link.bytes_per_second() * kSlowestLinkShare : kSlowestStaging;
  const std::uint64_t staged = std::min(calls.staged_bytes, calls.to_device().bytes);
  return ratio(staged, std::min(direct, kSlowestStaging)) +
         ratio(calls.to_device().bytes - staged, direct) + time_in_calls(calls);
}

CopyTime estimate_copy_time(const CopyContext& context) {
  const CudaCounters& calls = context.calls;
  const auto bytes = static_cast<double>(calls.to_device().bytes);
  const double link = context.link.bytes_per_second();
  const double copying = to_seconds(calls.copying);
  const double in_calls = copying + to_seconds(calls.syncing);

  // A copy that nobody waits for at once is waited for in a later sync.
  const bool waits_later = calls.awaited_bytes + calls.staged_bytes < calls.to_device().bytes;
  const double waited = waits_later ? in_calls : copying;

  // Two lower bounds: the link's speed, and the waiting that kernels cannot account for.
  const double on_link = ratio(calls.serial_bytes, link);
  std::uint64_t all_bytes = 0;
  for (const Calls& copies : calls.copies) all_bytes += copies.bytes;
  const double unexplained = std::max(in_calls - context.busy, 0.0) * share(bytes, all_bytes);
  const double longest = bytes / kSlowestCopy + time_in_calls(calls);
  const double certain = std::max(on_link, std::min(unexplained, longest));

  // A driver may count a copy as activity, so the time on the link is allowed beside the idle time.
  const double most = std::min(waited, context.idle + on_link);
  const double staging = ratio(calls.staged_bytes, kFastestStaging);

  // A copy that begins just after a sync has no kernels to wait for, so all of its time counts. The
  // GPU was also idle during the stall before it, which leaves only the rest of the idle time.
  const double on_drained =
      std::min({to_seconds(calls.copying_drained), longest_likely_copy(calls, context.link),
                std::max(context.idle - context.stalled, 0.0) + on_link});

  const double seconds = std::min(std::max({certain, staging, on_drained}), most);
  return {seconds, std::min(certain, seconds)};
}

}  // namespace whystall
