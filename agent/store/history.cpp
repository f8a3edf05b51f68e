#include "store/history.h"

#include <algorithm>

namespace whystall {
namespace {

// Frames are dropped a whole run at a time: a key frame and those that build on it. A run is ended
// at the history's size divided by this, so that dropping one leaves most of the history.
constexpr std::size_t kRunsPerHistory = 8;

// The analysis takes a few frames to learn the threads' roles.
constexpr Nanos kWarmingUp = 5 * kSecond;

bool is_key_frame(const SharedBlock& block) { return block->kind == BlockKind::key_frame; }

}  // namespace

Result<SharedBlock> History::add(const Frame& frame) {
  const auto run = std::find_if(frames_.rbegin(), frames_.rend(), is_key_frame);
  std::size_t run_bytes = 0;
  for (auto it = frames_.rbegin(); it != run; ++it) run_bytes += (*it)->bytes.size();
  if (run_bytes > most_bytes_ / kRunsPerHistory) packer_.start_afresh();

  return packer_.pack(frame).map([&](Block&& block) {
    frame_bytes_ += block.bytes.size();
    frames_.push_back(std::make_shared<const Block>(std::move(block)));
    drop_oldest();
    return frames_.back();
  });
}

void History::add(const Period& settled) {
  digests_.add(settled);
  digest_bytes_ = digests_.bytes();
  drop_oldest();
  const auto second = second_run();
  if (bytes() <= most_bytes_ || second == frames_.end() ||
      (*second)->time + kWarmingUp > settled.span.end)
    return;
  digests_.close_step();
  digest_bytes_ = digests_.bytes();
  drop_oldest();
}

std::deque<SharedBlock>::iterator History::second_run() {
  return frames_.empty() ? frames_.end()
                         : std::find_if(frames_.begin() + 1, frames_.end(), is_key_frame);
}

// The last few seconds of frames stay even past the size, so that the history has no gap.
void History::drop_oldest() {
  const Nanos digested = digests_.span().value_or(Span()).end;
  while (true) {
    const auto second = second_run();
    if (second == frames_.end()) return;
    const bool is_too_old = frames_.back()->time - (*second)->time >= longest_;
    if (!is_too_old && (bytes() <= most_bytes_ || (*second)->time + kWarmingUp > digested)) return;
    for (auto it = frames_.begin(); it != second; ++it) frame_bytes_ -= (*it)->bytes.size();
    frames_.erase(frames_.begin(), second);
    has_dropped_frames_ = true;
  }
}

std::vector<SharedBlock> History::since(Nanos time, Nanos lead) const {
  if (frames_.empty()) return {};
  auto first = frames_.begin();
  for (auto it = first; it != frames_.end() && (*it)->time <= time - lead; ++it) {
    if (is_key_frame(*it)) first = it;
  }
  std::vector<SharedBlock> blocks;
  if (has_dropped_frames_ && frames_[0]->time + kWarmingUp > time)
    blocks = digests_.covering({time, frames_[0]->time + kWarmingUp});
  blocks.insert(blocks.end(), first, frames_.end());
  return blocks;
}

Nanos History::length() const {
  if (frames_.empty()) return 0;
  return std::max(length_of_frames(),
                  frames_.back()->time - digests_.span().value_or(Span{kAllTime.end}).start);
}

}  // namespace whystall
