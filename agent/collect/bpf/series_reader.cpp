#include "collect/bpf/series_reader.h"

#include "base/text.h"
#include "collect/bpf/maps.h"

namespace whystall {
namespace {

// An idle row is still visited for this long, so that a burst or a dip is seen to end.
constexpr std::int64_t kFollowIdleMs = 5000;
// The oldest slots of a row are not read, since the kernel may reuse them while we copy it.
constexpr std::int64_t kUnsafeMs = 200;
constexpr std::int64_t kReadableMs = WS_SERIES_MS - kUnsafeMs;

}  // namespace

Result<> SeriesReader::read(const std::function<void(const Stretch&)>& visit) {
  const std::int64_t end = monotonic_now() / kMillisecond - 1;
  const std::int64_t start = std::max(next_ms_, end - kReadableMs);
  if (end <= start) return {};
  next_ms_ = end;

  const auto row = std::make_unique_for_overwrite<ws_series_row>();
  std::vector<ws_series_slot> slots;
  for (__u32 index = 0; index < heads_.size(); ++index) {
    const ws_series_head head = heads_[index];
    const auto last = static_cast<std::int64_t>(head.last_ms);
    if (head.owner == 0 || last < start - kFollowIdleMs) continue;
    slots.assign(static_cast<std::size_t>(end - start), {});
    if (last >= start) {
      if (const int error = bpf_map_lookup_elem(bpf_map__fd(rows_), &index, row.get())) {
        return fail_errno("read a millisecond series", -error);
      }
      for (std::int64_t ms = start; ms < end; ++ms) {
        const ws_series_slot& slot = row->slots[ms % WS_SERIES_MS];
        if (slot.ms == static_cast<__u32>(ms)) slots[static_cast<std::size_t>(ms - start)] = slot;
      }
    }
    visit({head.owner, name_in(head.name), start * kMillisecond, (start - first_ms_) * kMillisecond,
           slots});
  }
  return {};
}

}  // namespace whystall
