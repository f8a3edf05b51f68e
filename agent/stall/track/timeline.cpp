#include "stall/track/timeline.h"

namespace whystall {

void Timeline::add(Slice slice) {
  add_unfinished(std::move(slice));
  finished_ = slices_.size();
}

// A snapshot races with the thread, so it may repeat a slice that has since been sent.
void Timeline::add_unfinished(Slice slice) {
  if (slice.end <= slice.start || (!slices_.empty() && slice.start < slices_.back().end)) return;
  slices_.push_back(std::move(slice));
}

void Timeline::drop_before(Nanos time) {
  const auto old =
      std::min(first_ending_after(time) - slices_.begin(), static_cast<std::ptrdiff_t>(finished_));
  slices_.erase(slices_.begin(), slices_.begin() + old);
  finished_ -= static_cast<std::size_t>(old);
}

double Timeline::seconds_run(Span span) const {
  double seconds = 0;
  visit(span, [&](const Slice& slice, double part) { seconds += to_seconds(slice.ran) * part; });
  return seconds;
}

}  // namespace whystall
