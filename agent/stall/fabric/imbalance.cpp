#include "stall/fabric/imbalance.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "base/numbers.h"
#include "base/units.h"

namespace whystall {
namespace {

// One whole tick, with room for jitter. Rates over less are too uneven to compare.
constexpr Nanos kShortestComparison = 900 * kMillisecond;

// A port under this share of its line rate is too quiet to be a standard for others.
constexpr double kBusyPort = 0.02;

// Shares of the traffic of the ports like it.
constexpr double kLagging = 0.5;  // collectives load their ports evenly, so this is far off
constexpr double kUnused = 0.01;  // what is left is not the job's traffic

// Ports are alike if the shares of their traffic that they send differ by no more than this. That
// is midway between collectives, which send half, and storage, which sends next to nothing.
constexpr double kSameSentShare = 0.25;

// An unused port did the same work once if the busy one has carried at most this many times as
// much.
constexpr std::uint64_t kSimilarHistory = 2;

// An unused port, or one of another speed, may have another purpose. It is reported only if it is
// the odd one out against this many.
constexpr std::size_t kFewestToOutvote = 3;

double rate_of(const RdmaPort& port) { return ratio(port.traffic(), to_seconds(port.clock)); }

// An idle port is read seldom, and may have kept pace with the others since its last reading. If
// its line could have made up the whole difference by now, a job may only just have begun.
bool lags_behind(const RdmaPort& port, double usual) {
  const double unseen = ratio(port.sample_period, port.clock);
  const auto most = static_cast<double>(kDirections.size() * port.line_rate);
  return rate_of(port) + unseen * usual < kLagging * usual && rate_of(port) + unseen * most < usual;
}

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

bool does_the_same(const RdmaPort& port, const RdmaPort& busy) {
  if (port.link_layer != busy.link_layer) return false;
  // An unused port has no balance of sending and receiving to compare, so its past decides.
  if (rate_of(port) < kUnused * rate_of(busy)) {
    return port.line_rate == busy.line_rate &&
           ever_carried(port) >= ever_carried(busy) / kSimilarHistory;
  }
  return std::abs(sent_share(port) - sent_share(busy)) <= kSameSentShare;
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
    if (as_fast == 0 && others.size() < kFewestToOutvote) continue;
    std::ranges::sort(others);
    const double usual = others[others.size() / 2];
    if (!lags_behind(port, usual)) continue;
    // A job that has only some of the node's GPUs leaves several cards unused.
    if (rate_of(port) < kUnused * usual && (unused > 0 || others.size() < kFewestToOutvote))
      continue;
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
