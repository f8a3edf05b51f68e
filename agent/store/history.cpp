#include "store/history.h"

#include <algorithm>

namespace whystall {
namespace {

// Frames are dropped a whole run at a time: a key frame and those that build on it. A run is ended
// at the history's size divided by this, so that dropping one leaves most of the history.
constexpr std::size_t kRunsPerHistory = 4;

bool is_key_frame(const SharedBlock& block) { return block->kind == BlockKind::key_frame; }

}  // namespace

Result<SharedBlock> History::add(const Frame& frame) {
  const auto run = std::find_if(blocks_.rbegin(), blocks_.rend(), is_key_frame);
  std::size_t run_bytes = 0;
  for (auto it = blocks_.rbegin(); it != run; ++it) run_bytes += (*it)->bytes.size();
  if (run_bytes > most_bytes_ / kRunsPerHistory) packer_.start_afresh();

  return packer_.pack(frame).map([&](Block&& block) {
    bytes_ += block.bytes.size();
    blocks_.push_back(std::make_shared<const Block>(std::move(block)));
    drop_oldest();
    return blocks_.back();
  });
}

void History::drop_oldest() {
  while (true) {
    const auto second = std::find_if(blocks_.begin() + 1, blocks_.end(), is_key_frame);
    if (second == blocks_.end()) return;
    if (bytes_ <= most_bytes_ && blocks_.back()->time - (*second)->time < longest_) return;
    for (auto it = blocks_.begin(); it != second; ++it) bytes_ -= (*it)->bytes.size();
    blocks_.erase(blocks_.begin(), second);
  }
}

std::vector<SharedBlock> History::since(Nanos time) const {
  auto first = blocks_.begin();
  for (auto it = first; it != blocks_.end() && (*it)->time <= time; ++it) {
    if (is_key_frame(*it)) first = it;
  }
  return {first, blocks_.end()};
}

}  // namespace whystall
