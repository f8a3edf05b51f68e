#include "frame/counts.h"

#include "base/maps.h"

namespace whystall {

// Both of these write only what differs, so that counters which stand still stay shared.

void Counts::subtract(const Counts& earlier) {
  const Counts later = *this;
  const bool is_unchanged = named.shares_with(earlier.named);
  for (const auto& [name, count] : later.named) {
    const Count* before = is_unchanged ? nullptr : find_in(earlier.named, name);
    const std::uint64_t rise =
        before && count.total > before->total ? count.total - before->total : 0;
    if (rise != count.rise) named[name].rise = rise;
  }
}

void Counts::add(const Counts& later) {
  if (named.empty()) {
    named = later.named;
    return;
  }
  const auto more = later.named;  // `later` may be this object
  const bool is_unchanged = named.shares_with(more);
  for (const auto& [name, count] : more) {
    if (is_unchanged && count.rise == 0) continue;
    Count& sum = named[name];
    sum = {count.total, sum.rise + count.rise};
  }
}

}  // namespace whystall
