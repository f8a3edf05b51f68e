#pragma once

#include <string>
#include <string_view>

#include "metrics/series.h"

namespace whystall {

// Adds to the series of one thing that comes and goes, such as a peer, and keeps them from
// expiring. A series is made only once it has something to count.
class SeriesOwner {
 public:
  using LabelList = std::initializer_list<std::string_view>;

  SeriesOwner(SeriesStore& store, std::string name, Nanos now)
      : store_(store), name_(std::move(name)) {
    store.note_seen(name_, now);
  }

  void add(const Metric& metric, LabelList labels, const Histogram& latencies) const {
    if (!latencies.buckets.empty())
      store_.at(metric, {labels.begin(), labels.end()}, name_).histogram += latencies;
  }

  template <typename Number>
  void add(const Metric& metric, LabelList labels, Number amount) const {
    if (amount > 0)
      store_.at(metric, {labels.begin(), labels.end()}, name_).value += static_cast<double>(amount);
  }

 private:
  SeriesStore& store_;
  std::string name_;
};

}  // namespace whystall
