// Written directly, since a client library is too slow for the thousands of series of a full node.
#include "metrics/prometheus_text.h"

#include <iterator>

#include <fmt/format.h>

#include "base/text.h"
#include "metrics/buckets.h"

namespace whystall {
namespace {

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

void add_sample(std::string& page, const Metric& metric, std::string_view suffix,
                const std::string& labels, auto value) {
  page.append(metric.name).append(suffix);
  if (!labels.empty()) page.append("{").append(labels).append("}");
  fmt::format_to(std::back_inserter(page), " {}\n", value);
}

void add_histogram(std::string& page, const Metric& metric, const std::string& labels,
                   const Histogram& histogram) {
  add_sample(page, metric, "_count", labels, histogram.count());
  add_sample(page, metric, "_sum", labels, to_seconds(histogram.sum));
  const std::string start =
      fmt::format("{}_bucket{{{}{}", metric.name, labels, labels.empty() ? "" : ",");
  auto ending = bucket_endings().begin();
  std::uint64_t so_far = 0;
  for (const std::uint64_t count : exported_counts(histogram)) {
    const fmt::format_int digits(so_far += count);
    page.append(start).append(*ending++).append(digits.data(), digits.size()) += '\n';
  }
}

}  // namespace

std::string prometheus_text(const SeriesStore& store, std::size_t likely_size) {
  constexpr std::array kTypes{"counter", "gauge", "histogram"};
  std::string page;
  page.reserve(likely_size + likely_size / 8);
  for (const Metric* metric : store.metrics()) {
    fmt::format_to(std::back_inserter(page), "# HELP {0} {1}\n# TYPE {0} {2}\n", metric->name,
                   metric->help, kTypes[static_cast<std::size_t>(metric->kind)]);
    const auto names = split(metric->labels);
    for (const auto& [values, series] : store.of(*metric)) {
      const std::string labels = label_list(names, values);
      if (metric->kind == MetricKind::histogram) {
        add_histogram(page, *metric, labels, series.histogram);
      } else {
        add_sample(page, *metric, "", labels, series.value);
      }
    }
  }
  return page;
}

}  // namespace whystall
