#include "collect/rdma/port_series.h"

#include <limits>
#include <utility>

namespace whystall {
namespace {

// A burst or a dip takes 1 Gbit/s, and more than one sample of 20 ms, which may be a late reading.
constexpr RateWatch::Rules kRdmaByteRules{
    .floor = 125e6, .shortest = 30 * kMillisecond, .dip_floor = 125e6};
// Signs of loss are a burst by their number alone.
constexpr RateWatch::Rules kRdmaLossRules{
    .floor = 1, .shortest = std::numeric_limits<Nanos>::max(), .enough = 10};

// A lump is this many times what the line could carry in a sample, which jitter does not explain.
constexpr double kLumpFactor = 2;
// Lumps come from the firmware, so one marks the port for long.
constexpr Nanos kLumpsRemembered = 600 * kSecond;
// A little over a second. Counters that stand still for longer are taken to mean an idle port.
constexpr Nanos kLongestWaitForLump = 1200 * kMillisecond;

}  // namespace

PortSeries::PortSeries(const std::string& port)
    : watches_{{{port, kHostNetns, std::string(kRdmaSignals[0])}, kRdmaByteRules, 0},
               {{port, kHostNetns, std::string(kRdmaSignals[1])}, kRdmaByteRules, 0},
               {{port, kHostNetns, std::string(kRdmaSignals[2])}, kRdmaLossRules, 0}} {}

std::optional<RdmaSample> PortSeries::without_lumps(RdmaSample sample, std::uint64_t line_rate) {
  const std::uint64_t most = std::max(sample.bytes[0], sample.bytes[1]);
  const double possible = static_cast<double>(line_rate) * to_seconds(sample.end - sample.start);
  const bool was_lumpy = sample.end < lumpy_until_;
  if (std::exchange(stood_still_, most == 0) && line_rate > 0 &&
      static_cast<double>(most) > kLumpFactor * possible) {
    lumpy_until_ = sample.end + kLumpsRemembered;
    if (!was_lumpy) sample.bytes = {};  // the samples that it belongs to have gone out already
  }
  if (const auto earlier = std::exchange(held_, {})) {
    sample.start = earlier->start;
    for (std::size_t kind = 0; kind < kTroubleKinds; ++kind)
      sample.events[kind] += earlier->events[kind];
    sample.routine = sample.routine && earlier->routine
                         ? std::optional(*sample.routine + *earlier->routine)
                         : std::nullopt;
  }
  if (!was_lumpy || most > 0 || sample.end - sample.start >= kLongestWaitForLump) return sample;
  held_ = sample;
  return std::nullopt;
}

std::vector<RdmaSample> PortSeries::add(std::span<const RdmaSample> samples,
                                        std::uint64_t line_rate, BurstTable& found) {
  std::vector<RdmaSample> even;
  for (const RdmaSample& raw : samples) {
    const auto sample = without_lumps(raw, line_rate);
    if (!sample) continue;
    even.push_back(*sample);
    const std::array amounts{sample->bytes[0], sample->bytes[1],
                             sample->events[static_cast<std::size_t>(RdmaTrouble::loss)]};
    for (std::size_t i = 0; i < amounts.size(); ++i)
      watches_[i].add(static_cast<double>(amounts[i]), sample->end - sample->start, found);
  }
  return even;
}

}  // namespace whystall
