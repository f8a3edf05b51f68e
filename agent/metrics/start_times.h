#pragma once

#include <unordered_map>

#include "metrics/series.h"

namespace whystall {

// When each cumulative series began, as far as the exports have seen.
class StartTimes {
 public:
  explicit StartTimes(Nanos program_start) : last_export_(program_start) {}

  // A series that is new, or has fallen, began since the last export. But a device's own counter
  // holds an unknown past, which OTLP marks by a start that equals the point's time.
  Nanos of(const Metric& metric, const Labels& labels, const Series& series, Nanos now);

  // After all series have been asked for. Forgets those that were not.
  void end_export(Nanos now);

 private:
  struct Known {
    Nanos start = 0;
    Nanos seen = 0;
    double total = 0;
  };

  Nanos last_export_;
  std::unordered_map<std::size_t, Known> known_;  // by hash, to spare a copy of every label
};

}  // namespace whystall
