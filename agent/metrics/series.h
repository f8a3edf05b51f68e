#pragma once

#include <map>
#include <set>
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
// stays. At a metric's cap, the owners that have gone give way. Past that, its new
// series all count under the label value "other".
class SeriesStore {
 public:
  // Finds or makes the series. Label values are made printable.
  Series& at(const Metric& metric, Labels labels, const std::string& owner = {});

  void note_seen(const std::string& owner, Nanos now) { last_seen_[owner] = now_ = now; }
  bool has_seen(const std::string& owner) const { return last_seen_.contains(owner); }
  void expire_unseen_since(Nanos time);
  void clear(const Metric& metric) { families_.erase(&metric); }
  void clear(std::initializer_list<const Metric*> metrics) {
    for (const Metric* metric : metrics) clear(*metric);
  }
  void clear(const Metric& metric, const std::string& owner);

  // These owners lose their series, and count under "other" until the next call.
  void refuse(std::set<std::string> owners);
  std::size_t largest_family() const;
  // The most series that each has of any one metric.
  std::map<std::string, std::size_t> sizes_of_owners() const;

  std::vector<const Metric*> metrics() const;  // those that have series, by name
  const std::map<Labels, Series>& of(const Metric& metric) const;

 private:
  bool make_room(const Metric& metric);
  template <typename IsGone>
  void remove_owners(IsGone is_gone);

  std::map<const Metric*, std::map<Labels, Series>> families_;
  std::map<std::string, Nanos> last_seen_;
  std::set<std::string> refused_;
  std::map<const Metric*, Nanos> searched_at_;  // for room
  Nanos now_ = 0;
};

}  // namespace whystall
