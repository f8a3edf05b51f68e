#pragma once

#include <map>
#include <string>
#include <vector>

#include "frame/histogram.h"
#include "metrics/metric.h"

namespace whystall {

using Labels = std::vector<std::string>;  // values, in the order of Metric::labels

struct Series {
  double value = 0;
  Histogram histogram;
  std::string owner;
};

// The current value of every series. Counters never fall, unless they copy a device's own total
// and that is reset.
//
// A series belongs to an owner, such as a job or a disk, and expires with it. One with no owner
// stays. Past the cap, a metric's new series all count under the label value "other".
class SeriesStore {
 public:
  // Finds or makes the series. Label values are made printable.
  Series& at(const Metric& metric, Labels labels, const std::string& owner = {});

  void note_seen(const std::string& owner, Nanos now) { last_seen_[owner] = now; }
  void expire_unseen_since(Nanos time);
  void clear(const Metric& metric) { families_.erase(&metric); }
  void clear(std::initializer_list<const Metric*> metrics) {
    for (const Metric* metric : metrics) clear(*metric);
  }
  void clear(const Metric& metric, const std::string& owner);

  std::vector<const Metric*> metrics() const;  // those that have series, by name
  const std::map<Labels, Series>& of(const Metric& metric) const;

 private:
  std::map<const Metric*, std::map<Labels, Series>> families_;
  std::map<std::string, Nanos> last_seen_;
};

}  // namespace whystall
