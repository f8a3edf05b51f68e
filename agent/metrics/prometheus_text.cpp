#include "metrics/prometheus_text.h"

#include <limits>
#include <sstream>

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include "base/text.h"
#include "metrics/buckets.h"

namespace whystall {
namespace {

prometheus::ClientMetric::Histogram cumulative(const Histogram& histogram) {
  prometheus::ClientMetric::Histogram result{.sample_sum = to_seconds(histogram.sum)};
  const auto counts = exported_counts(histogram);
  result.bucket.reserve(counts.size());
  for (std::size_t i = 0; i < counts.size(); ++i) {
    const double edge =
        i < kExportedEdges.size() ? kExportedEdges[i] : std::numeric_limits<double>::infinity();
    result.bucket.push_back({result.sample_count += counts[i], edge});
  }
  return result;
}

prometheus::MetricFamily family_of(const Metric& metric, const std::map<Labels, Series>& all) {
  prometheus::MetricFamily family{.name = std::string(metric.name),
                                  .help = std::string(metric.help)};
  const auto names = split(metric.labels);
  family.metric.reserve(all.size());
  for (const auto& [values, series] : all) {
    prometheus::ClientMetric& sample = family.metric.emplace_back();
    sample.label.reserve(names.size());
    for (std::size_t i = 0; i < names.size(); ++i)
      sample.label.push_back({std::string(names[i]), values.at(i)});
    switch (metric.kind) {
      case MetricKind::counter:
        family.type = prometheus::MetricType::Counter;
        sample.counter.value = series.value;
        break;
      case MetricKind::gauge:
        family.type = prometheus::MetricType::Gauge;
        sample.gauge.value = series.value;
        break;
      case MetricKind::histogram:
        family.type = prometheus::MetricType::Histogram;
        sample.histogram = cumulative(series.histogram);
        break;
    }
  }
  return family;
}

}  // namespace

std::string prometheus_text(const SeriesStore& store) {
  std::ostringstream page;
  // One family at a time, so that the whole store is never held twice.
  std::vector<prometheus::MetricFamily> one(1);
  for (const Metric* metric : store.metrics()) {
    one.front() = family_of(*metric, store.of(*metric));
    prometheus::TextSerializer().Serialize(page, one);
  }
  return std::move(page).str();
}

}  // namespace whystall
