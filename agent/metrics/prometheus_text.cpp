// prometheus-cpp writes counters and gauges. Histograms are written here: the library formats a
// series' labels and a bucket's edge anew for each of its 27 lines, which takes a full node's
// scrape past 10 ms (docs/measurements.md has the figures).
#include "metrics/prometheus_text.h"

#include <sstream>

#include <fmt/format.h>
#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include "base/text.h"
#include "metrics/buckets.h"

namespace whystall {
namespace {

using SeriesByLabels = std::map<Labels, Series>;

void add_numbers(std::string& page, const Metric& metric, const SeriesByLabels& all) {
  std::vector<prometheus::MetricFamily> one{{.name = std::string(metric.name),
                                             .help = std::string(metric.help),
                                             .type = metric.kind == MetricKind::counter
                                                         ? prometheus::MetricType::Counter
                                                         : prometheus::MetricType::Gauge}};
  const auto names = split(metric.labels);
  one.front().metric.reserve(all.size());
  for (const auto& [values, series] : all) {
    prometheus::ClientMetric& sample = one.front().metric.emplace_back();
    sample.counter.value = sample.gauge.value = series.value;
    sample.label.reserve(names.size());
    for (std::size_t i = 0; i < names.size(); ++i)
      sample.label.push_back({std::string(names[i]), values.at(i)});
  }
  std::ostringstream text;
  prometheus::TextSerializer().Serialize(text, one);
  page += text.view();
}

// What follows a bucket's other labels.
const std::vector<std::string>& bucket_endings() {
  static const auto endings = [] {
    std::vector<std::string> made;
    made.reserve(kExportedEdges.size() + 1);
    for (const double edge : kExportedEdges) made.push_back(fmt::format("le=\"{}\"}} ", edge));
    made.emplace_back("le=\"+Inf\"} ");
    return made;
  }();
  return endings;
}

// The store has made the values printable, so they hold no newline.
std::string label_list(const std::vector<std::string_view>& names, const Labels& values) {
  std::string list;
  for (std::size_t i = 0; i < names.size(); ++i) {
    list.append(i > 0 ? "," : "").append(names[i]).append("=\"");
    for (const char letter : values.at(i)) {
      if (letter == '"' || letter == '\\') list += '\\';
      list += letter;
    }
    list += '"';
  }
  return list;
}

void add_histograms(std::string& page, const Metric& metric, const SeriesByLabels& all) {
  page += fmt::format("# HELP {0} {1}\n# TYPE {0} histogram\n", metric.name, metric.help);
  const auto names = split(metric.labels);
  for (const auto& [values, series] : all) {
    const std::string labels = label_list(names, values);
    page += fmt::format("{0}_count{1} {2}\n{0}_sum{1} {3}\n", metric.name,
                        labels.empty() ? "" : '{' + labels + '}', series.histogram.count(),
                        to_seconds(series.histogram.sum));
    const std::string start =
        fmt::format("{}_bucket{{{}{}", metric.name, labels, labels.empty() ? "" : ",");
    auto ending = bucket_endings().begin();
    std::uint64_t so_far = 0;
    for (const std::uint64_t count : exported_counts(series.histogram)) {
      const fmt::format_int digits(so_far += count);
      page.append(start).append(*ending++).append(digits.data(), digits.size()) += '\n';
    }
  }
}

}  // namespace

std::string prometheus_text(const SeriesStore& store, std::size_t likely_size) {
  std::string page;
  page.reserve(likely_size + likely_size / 8);
  for (const Metric* metric : store.metrics()) {
    const auto add = metric->kind == MetricKind::histogram ? add_histograms : add_numbers;
    add(page, *metric, store.of(*metric));
  }
  return page;
}

}  // namespace whystall
