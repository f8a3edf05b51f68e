#include "metrics/otlp.h"

#include <span>

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "base/maps.h"
#include "base/text.h"
#include "base/version.h"
#include "metrics/buckets.h"

namespace whystall {
namespace {

// Field numbers are those of opentelemetry/proto/metrics/v1/metrics.proto.
using Message = protozero::pbf_writer;

struct Point {
  const Labels& labels;
  const Series* series;  // null if it has gone
};

// Keeps a request to a few MiB even if all its points are histograms, which take the most room.
constexpr std::size_t kPointsInRequest = 4096;
constexpr int kCumulative = 2;       // of AggregationTemporality
constexpr int kNoRecordedValue = 1;  // of DataPointFlags

void add_text(Message& message, std::uint32_t field, std::string_view text) {
  message.add_string(field, text.data(), text.size());
}

void add_attribute(Message& parent, std::uint32_t field, std::string_view name,
                   std::string_view text) {
  Message attribute(parent, field);
  add_text(attribute, 1, name);
  Message value(attribute, 2);
  add_text(value, 1, text);
}

void add_buckets(Message& point, const Histogram& histogram) {
  const auto counts = exported_counts(histogram);
  point.add_fixed64(4, histogram.count());
  point.add_double(5, to_seconds(histogram.sum));
  point.add_packed_fixed64(6, counts.begin(), counts.end());
  point.add_packed_double(7, kExportedEdges.begin(), kExportedEdges.end());
}

// There is no unit, since a receiver would add it to a name that has it already.
void add_metric(Message& scope, const Metric& metric, std::span<const Point> points,
                const OtlpContext& context) {
  const bool is_gauge = metric.kind == MetricKind::gauge;
  const bool is_histogram = metric.kind == MetricKind::histogram;
  Message message(scope, 2);
  add_text(message, 1, metric.name);
  add_text(message, 2, metric.help);
  Message data(message, is_gauge ? 5 : is_histogram ? 9 : 7);
  const auto names = split(metric.labels);
  for (const auto& [labels, series] : points) {
    Message point(data, 1);
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (!labels.at(i).empty()) add_attribute(point, is_histogram ? 9 : 7, names[i], labels[i]);
    }
    point.add_fixed64(3, static_cast<std::uint64_t>(context.unix_time));
    if (!series) {
      point.add_uint32(8, kNoRecordedValue);
      continue;
    }
    if (!is_gauge)
      point.add_fixed64(2, static_cast<std::uint64_t>(
                               context.starts.of(metric, labels, *series, context.unix_time)));
    is_histogram ? add_buckets(point, series->histogram) : point.add_double(4, series->value);
  }
  if (!is_gauge) data.add_enum(2, kCumulative);
  if (metric.kind == MetricKind::counter) data.add_bool(3, true);
}

using Batch = std::vector<std::pair<const Metric*, std::vector<Point>>>;

std::string encode_batch(const Batch& batch, const OtlpContext& context) {
  std::string bytes;
  {
    Message request(bytes);
    Message of_resource(request, 1);
    {
      Message resource(of_resource, 1);
      for (const auto& [name, value] : context.resource)
        add_attribute(resource, 1, printable(name), printable(value));
    }
    Message of_scope(of_resource, 2);
    {
      Message scope(of_scope, 1);
      add_text(scope, 1, "whystall");
      add_text(scope, 2, kVersion);
    }
    for (const auto& [metric, points] : batch) add_metric(of_scope, *metric, points, context);
  }
  return bytes;
}

}  // namespace

std::vector<std::string> otlp_requests(const SeriesStore& store, const OtlpContext& context,
                                       const SeriesStore& except, const SeriesNames& gone) {
  std::vector<std::string> requests;
  Batch batch;
  std::size_t points = 0;
  const auto add = [&](const Metric* metric, const Point& point) {
    if (batch.empty() || batch.back().first != metric) batch.emplace_back().first = metric;
    batch.back().second.push_back(point);
    if (++points % kPointsInRequest == 0)
      requests.push_back(encode_batch(std::exchange(batch, {}), context));
  };
  std::vector<const Metric*> metrics = store.metrics();
  for (const auto& [metric, names] : gone) {
    if (store.of(*metric).empty()) metrics.push_back(metric);
  }
  for (const Metric* metric : metrics) {
    for (const auto& [labels, series] : store.of(*metric)) {
      if (!except.of(*metric).contains(labels)) add(metric, {labels, &series});
    }
    if (const auto* names = find_in(gone, metric)) {
      for (const Labels& labels : *names) add(metric, {labels, nullptr});
    }
  }
  if (!batch.empty()) requests.push_back(encode_batch(batch, context));
  return requests;
}

// A partial success and a failure's status both have their text in field 2.
OtlpComplaint otlp_complaint(std::string_view body, bool is_success) {
  using enum protozero::pbf_wire_type;
  OtlpComplaint complaint;
  try {
    protozero::pbf_reader message(body.data(), body.size());
    if (is_success) {
      if (!message.next(1, length_delimited)) return {};
      message = message.get_message();
    }
    while (message.next()) {
      if (is_success && message.tag() == 1 && message.wire_type() == varint) {
        complaint.rejected_points = std::max<std::int64_t>(message.get_int64(), 0);
      } else if (message.tag() == 2 && message.wire_type() == length_delimited) {
        complaint.message = message.get_string();
      } else {
        message.skip();
      }
    }
  } catch (const protozero::exception&) {
    return {};
  }
  return complaint;
}

}  // namespace whystall
