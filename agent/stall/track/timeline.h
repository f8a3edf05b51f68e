#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "base/numbers.h"
#include "frame/tasks.h"

namespace whystall {

inline Span span_of(const Slice& slice) { return {slice.start, slice.end}; }

// One thread's recent slices, in order and without overlap.
class Timeline {
 public:
  // Call drop_unfinished() first: what was unfinished comes again, finished or longer.
  void add(Slice slice);
  void add_unfinished(Slice slice);
  void drop_unfinished() { slices_.resize(finished_); }
  void finish_unfinished() { finished_ = slices_.size(); }
  void drop_before(Nanos time);

  double seconds_run(Span span) const;

  // Calls visit(slice, fraction) with the fraction of each slice that lies in the span.
  template <typename Visit>
  void visit(Span span, Visit visit) const {
    for (auto it = first_ending_after(span.start); it != slices_.end() && it->start < span.end;
         ++it) {
      visit(*it, ratio(span_of(*it).within(span).length(), span_of(*it).length()));
    }
  }

  // The first of those that end after this time. Their number bounds the work for one sleep.
  std::span<const Slice> next_few(Nanos time) const {
    constexpr std::size_t kMostAhead = 64;
    const std::span<const Slice> ahead(first_ending_after(time), slices_.end());
    return ahead.first(std::min(ahead.size(), kMostAhead));
  }

  // The sleep in progress, or null.
  const Slice* present_sleep() const {
    return slices_.size() > finished_ && !slices_.back().waits.empty() ? &slices_.back() : nullptr;
  }

  template <typename Visit>
  void visit_unfinished(Visit visit) const {
    for (std::size_t i = finished_; i < slices_.size(); ++i) visit(slices_[i]);
  }

 private:
  std::vector<Slice>::const_iterator first_ending_after(Nanos time) const {
    return std::ranges::upper_bound(slices_, time, {}, &Slice::end);
  }

  std::vector<Slice> slices_;
  std::size_t finished_ = 0;
};

}  // namespace whystall
