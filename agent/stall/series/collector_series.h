// How well the collectors work.
#pragma once

#include "stall/series/subject.h"

namespace whystall {

struct CollectorSeries : Subject {
  Metric up{this, "whystall_collector_up", gauge, "collector", "1 if the collector is active."};
  Metric events_lost{
      this, "whystall_events_lost_total", counter, "",
      "Observations dropped because a kernel map or the ring buffer was full, or skipped."};
  Metric events_skipped{this, "whystall_events_skipped_total", counter, "",
                        "Of those, the ones for which the kernel skipped a BPF program."};

  void fill(const Period& tick, Nanos /*now*/, SeriesStore& store) const override {
    for (const CollectorStatus& status : tick.collectors)
      store.at(up, {status.name}).value = status.state == CollectorState::active ? 1 : 0;
    const auto skipped = static_cast<double>(tick.node.skipped_runs.value_or(0));
    store.at(events_lost, {}).value +=
        static_cast<double>(tick.node.lost_events + tick.node.lost_over_shares.value_or(0)) +
        skipped;
    store.at(events_skipped, {}).value += skipped;
  }
};

inline constexpr CollectorSeries kCollectorSeries;

}  // namespace whystall
