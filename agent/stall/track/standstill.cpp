#include "stall/track/standstill.h"

namespace whystall {
namespace {

// Going round a loop that only waits again takes less CPU time than both of these.
constexpr Nanos kOneRound = 3 * kMillisecond;
constexpr double kShareOfRounds = 0.05;

}  // namespace

// The native site is compared, since a wait that began before stacks were read has no place.
void Standstill::add(const Slice& finished, const CallSites& sites) {
  if (finished.ran > kOneRound && ratio(finished.ran, span_of(finished).length()) > kShareOfRounds)
    moved_ = finished.end;
  for (const Wait& wait : finished.waits) {
    if (wait.count == 0 || wait.has(Mark::gil) || wait.kind == WaitKind::memory) continue;
    const CallSite* site = sites.find(wait);
    const bool is_in_vain = wait.kind == WaitKind::unanswered ||
                            (wait.kind == WaitKind::timer && site && site->repeated_naps > 0 &&
                             2 * site->repeated_naps >= site->naps);
    if (!is_in_vain) {
      moved_ = finished.end;
    } else if (site_ != 0 && site_ != wait.site()) {
      moved_ = std::max(moved_, finished.start);
    }
    site_ = is_in_vain ? wait.site() : 0;
  }
}

Nanos Standstill::since(const Timeline& timeline, const CallSites& sites) const {
  Standstill now = *this;
  timeline.visit_unfinished([&](const Slice& slice) {
    if (&slice != timeline.present_sleep()) now.add(slice, sites);
  });
  return now.moved_;
}

}  // namespace whystall
