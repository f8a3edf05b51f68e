#include "stall/fabric/imbalance.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "base/numbers.h"
#include "base/units.h"

namespace whystall {
namespace {

constexpr Nanos kShortestComparison = 900 * kMillisecond;
constexpr double kBusyPort = 0.02;  // of its line rate
constexpr double kLagging = 0.5;    // of the others' median
constexpr double kUnused = 0.01;
constexpr double kSameMix = 0.25;

double rate_of(const RdmaPort& port) { return ratio(port.traffic(), to_seconds(port.clock)); }

double sent_share(const RdmaPort& port) {
  return ratio(port.bytes.rise_of(kDirections[0]), port.traffic());
}

std::uint64_t ever_carried(const RdmaPort& port) {
  std::uint64_t total = 0;
  for (const auto& [direction, count] : port.bytes.named) total += count.total;
  return total;
}

bool is_comparable(const RdmaPort& port) {
  return port.state.starts_with("ACTIVE") && port.clock >= kShortestComparison &&
         port.bytes.named.size() == kDirections.size();
}

// Collectives send as much as they receive, and storage mostly receives.
bool does_the_same(const RdmaPort& port, const RdmaPort& busy) {
  if (port.link_layer != busy.link_layer) return false;
  // A port that is not used shows no mix. It is a twin only if it has carried as much before.
  if (rate_of(port) < kUnused * rate_of(busy)) {
    return port.line_rate == busy.line_rate && ever_carried(port) >= ever_carried(busy) / 2;
  }
  return std::abs(sent_share(port) - sent_share(busy)) <= kSameMix;
}

}  // namespace

std::vector<Finding> imbalance_findings(const RdmaPorts& ports) {
  std::vector<Finding> findings;
  for (const auto& [key, port] : ports) {
    if (!is_comparable(port)) continue;
    std::vector<double> others;
    std::size_t unused = 0;
    std::size_t as_fast = 0;
    for (const auto& [other_key, other] : ports) {
      if (other_key == key || !is_comparable(other)) continue;
      const bool is_busy =
          other.traffic() > 0 && rate_of(other) >= kBusyPort * static_cast<double>(other.line_rate);
      unused += !is_busy && other.line_rate == port.line_rate ? 1 : 0;
      if (!is_busy || !does_the_same(port, other)) continue;
      others.push_back(rate_of(other));
      as_fast += other.line_rate == port.line_rate ? 1 : 0;
    }
    // Cards of another speed have another purpose, unless this is the one that is slow.
    if (as_fast == 0 && others.size() < 3) continue;
    std::ranges::sort(others);
    const double usual = others[others.size() / 2];
    if (rate_of(port) >= kLagging * usual) continue;
    // A job that has only some of the node's GPUs leaves several cards unused.
    if (rate_of(port) < kUnused * usual && (unused > 0 || others.size() < 3)) continue;
    findings.push_back(
        {"rdma_imbalance", Severity::warning, key.name(),
         fmt::format("{} carries {}/s, where {} like it {} {}/s; check its link's rate and its "
                     "PCIe link, and which cards NCCL_IB_HCA names",
                     key.name(), format_bytes(rate_of(port)), format_count(others.size(), "port"),
                     others.size() == 1 ? "carries" : "carry", format_bytes(usual))});
  }
  return findings;
}

}  // namespace whystall
