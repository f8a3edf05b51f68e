// OTLP's protobuf messages. Names, labels and buckets are those of /metrics.
#pragma once

#include <string>
#include <vector>

#include "metrics/gauge_roll.h"
#include "metrics/start_times.h"

namespace whystall {

struct OtlpContext {
  std::vector<std::pair<std::string, std::string>> resource;
  StartTimes& starts;
  Nanos unix_time = 0;
};

// Encodes the series that are not in `except`, and a point with no value for each that is `gone`,
// in as many requests as their number calls for.
std::vector<std::string> otlp_requests(const SeriesStore& store, const OtlpContext& context,
                                       const SeriesStore& except = {},
                                       const SeriesNames& gone = {});

// What the body of a receiver's answer reports. It is empty if the body cannot be decoded.
struct OtlpComplaint {
  std::int64_t rejected_points = 0;
  std::string message;
};
OtlpComplaint otlp_complaint(std::string_view body, bool is_success);

}  // namespace whystall
