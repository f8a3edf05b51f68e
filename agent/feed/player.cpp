#include "feed/player.h"

#include <algorithm>

namespace whystall {

Result<bool> Player::go_to(Nanos time) {
  const Span all = recording_.span();
  time = std::clamp(time, std::min(all.start + kSecond, all.end), all.end);
  const Nanos lead = std::max(LiveOverview::kRemembered, window_);
  if (!reading_ || time < position_ || time - position_ > lead) {
    recording_.seek(time - lead);
    reading_.emplace(JobFilter(selection_), LiveOverview(window_, threshold_));
  }
  position_ = time;

  // Read one frame past `time`, since a tick is settled by the frame after it.
  const Nanos before = reading_->fed_until;
  while (reading_->fed_until <= time + kSecond / 2) {
    auto digest = recording_.next_digest();
    if (!digest) return Failure(digest.error());
    if (*digest) {
      reading_->fed_until = (*digest)->span.end;
      reading_->filter.apply(**digest);
      reading_->live.add(**digest);
      continue;
    }
    auto frame = recording_.next();
    if (!frame) return Failure(frame.error());
    reading_->fed_until = *frame ? (*frame)->time : kAllTime.end * 2;
    if (!*frame) {
      reading_->live.finish();
      break;
    }
    reading_->filter.apply(**frame);
    reading_->live.add(std::move(**frame));
  }
  return reading_->fed_until != before;
}

}  // namespace whystall
