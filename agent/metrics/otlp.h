// OTLP's protobuf messages. Names, labels and buckets are those of /metrics.
#pragma once

#include <string>
#include <vector>

#include "metrics/start_times.h"

namespace whystall {

struct OtlpContext {
  std::vector<std::pair<std::string, std::string>> resource;
  StartTimes& starts;
  Nanos unix_time = 0;
};

// Requests of a size that any collector takes, for the series that are not in `except`.
std::vector<std::string> otlp_requests(const SeriesStore& store, const OtlpContext& context,
                                       const SeriesStore& except = {});

// What an answer says beside its status. A damaged one says nothing.
struct OtlpComplaint {
  std::int64_t rejected_points = 0;
  std::string message;
};
OtlpComplaint otlp_complaint(std::string_view body, bool is_success);

}  // namespace whystall
