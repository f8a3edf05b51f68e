#include "export/prometheus_text.h"

#include <cmath>
#include <limits>

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include "base/text.h"

namespace whystall {
namespace {

// Buckets double from 7.6 us to 64 s.
constexpr int kFirstEdgeExponent = -17;
constexpr int kLastEdgeExponent = 6;

prometheus::ClientMetric::Histogram to_classic(const Histogram& histogram) {
  prometheus::ClientMetric::Histogram result;
  result.sample_count = histogram.count();
  result.sample_sum = to_seconds(histogram.sum);
  for (int exponent = kFirstEdgeExponent; exponent <= kLastEdgeExponent; ++exponent) {
    const double edge = std::ldexp(1, exponent);
    result.bucket.push_back({histogram.count_up_to(edge), edge});
  }
  result.bucket.push_back({result.sample_count, std::numeric_limits<double>::infinity()});
  return result;
}

prometheus::MetricFamily to_family(const Metric& metric, const std::map<Labels, Series>& all) {
  using prometheus::MetricType;
  constexpr std::array kTypes{MetricType::Counter, MetricType::Gauge, MetricType::Histogram};
  prometheus::MetricFamily family{std::string(metric.name),
                                  std::string(metric.help),
                                  kTypes[static_cast<std::size_t>(metric.kind)],
                                  {}};
  const auto names = split(metric.labels);
  for (const auto& [labels, series] : all) {
    prometheus::ClientMetric& sample = family.metric.emplace_back();
    for (std::size_t i = 0; i < names.size(); ++i) {
      sample.label.push_back({std::string(names[i]), labels.at(i)});
    }
    sample.counter.value = sample.gauge.value = series.value;
    if (metric.kind == MetricKind::histogram) sample.histogram = to_classic(series.histogram);
  }
  return family;
}

}  // namespace

std::string prometheus_text(const SeriesStore& store) {
  std::vector<prometheus::MetricFamily> families;
  for (const Metric* metric : metric::kAll) {
    if (!store.of(*metric).empty()) families.push_back(to_family(*metric, store.of(*metric)));
  }
  return prometheus::TextSerializer().Serialize(families);
}

}  // namespace whystall
