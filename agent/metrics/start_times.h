#pragma once

#include <unordered_map>

#include "metrics/series.h"

namespace whystall {

// OTLP wants a start time with each counter and histogram. The store keeps none, so they are
// inferred here from what successive exports see.
class StartTimes {
 public:
  explicit StartTimes(Nanos program_start) : last_export_(program_start) {}

  // A series that is new, or whose value has fallen, started at the last export. A device's own
  // total started at an unknown time, which OTLP marks by a start that equals the point's time.
  Nanos of(const Metric& metric, const Labels& labels, const Series& series, Nanos now);

  // Call it once of() has been called for every series of an export. It forgets all others.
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
