#include "daemon/fabric_watch.h"

#include <spdlog/spdlog.h>

#include "base/text.h"
#include "frame/arithmetic.h"
#include "stall/fabric/findings.h"
#include "stall/series/burst_series.h"
#include "stall/series/rdma_series.h"

namespace whystall {
namespace {

constexpr Nanos kKeepPeaks = 60 * kSecond;  // so that any usual scrape interval sees them

// Drops the counters that did not rise, since the window is added up again in every tick.
RdmaPorts what_moved_on(RdmaPorts ports) {
  for (auto& [key, port] : ports) {
    const Counts all = std::exchange(port.events, {});
    for (const auto& [name, count] : all.named) {
      if (count.rise > 0) port.events.named[name] = count;
    }
  }
  return ports;
}

}  // namespace

std::vector<Finding> FabricWatch::add(const Period& tick, Nanos now) {
  ports_.emplace_back(now, what_moved_on(tick.node.rdma));
  if (!tick.node.bursts.empty()) bursts_.emplace_back(now, tick.node.bursts);
  std::erase_if(ports_, [&](const auto& old) { return old.first <= now - window_; });
  std::erase_if(bursts_, [&](const auto& old) { return old.first <= now - kKeepPeaks; });

  recent_ports_.clear();
  for (const auto& [time, ports] : ports_) fields::add(recent_ports_, ports);
  const auto before = std::exchange(findings_, fabric_findings(recent_ports_));
  std::vector<Finding> fresh;
  for (const Finding& finding : findings_) {
    const auto is_same = [&](const Finding& other) {
      return other.kind == finding.kind && other.subject == finding.subject;
    };
    if (std::ranges::any_of(before, is_same)) continue;
    spdlog::warn("{}", printable(finding.text));
    fresh.push_back(finding);
  }
  return fresh;
}

void FabricWatch::fill_series(SeriesStore& store) const {
  kRdmaSeries.fill_findings(recent_ports_, findings_, store);
  BurstTable recent;
  for (const auto& [time, table] : bursts_) {
    for (const auto& [key, bursts] : table) add_bursts(recent, key, bursts);
  }
  kBurstSeries.fill_peaks(recent, store);
}

}  // namespace whystall
