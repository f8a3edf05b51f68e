#include "metrics/gauge_roll.h"

namespace whystall {

SeriesNames GaugeRoll::take_gone(const SeriesStore& store) {
  SeriesNames gone;
  for (auto& [metric, known] : present_) {
    for (auto labels = known.begin(); labels != known.end();) {
      const auto checked = labels++;
      if (!store.of(*metric).contains(*checked))
        gone[metric].push_back(std::move(known.extract(checked).value()));
    }
  }
  for (const Metric* metric : store.metrics()) {
    if (metric->kind != MetricKind::gauge) continue;
    for (const auto& [labels, series] : store.of(*metric)) present_[metric].insert(labels);
  }
  return gone;
}

}  // namespace whystall
