#include "stall/track/call_sites.h"

#include <utility>

#include "base/maps.h"
#include "base/numbers.h"

namespace whystall {
namespace {

// Bounds memory. A thread with more call sites starts learning them afresh.
constexpr std::size_t kMostCallSites = 256;

// Going round a loop that only waits again takes far less CPU time than this.
constexpr Nanos kWorkBetweenWaits = 2 * kMillisecond;

// A loop that polls only checks a file or a flag between its sleeps. It sleeps several times for
// each thing that it waits for, while a timed step is followed by work.
constexpr Nanos kOneCheck = 300 * kMicrosecond;
constexpr double kMostlyRepeated = 0.7;
constexpr std::uint64_t kFewestNaps = 5;
// One line changes its site once or twice, as Python specialises it.
constexpr std::uint64_t kFewestReturns = 3;

}  // namespace

bool CallSite::is_polled() const {
  return naps >= kFewestNaps && ratio(repeated_naps, naps) >= kMostlyRepeated;
}

bool CallSite::alternates_with_other_naps() const { return returns >= kFewestReturns; }

void CallSites::note_work() {
  end_time_out(&CallSite::outlasted);
  has_worked_since_nap_ = true;
}

// Only a Python trainer's sleeps have a place, without which two loops cannot be told apart.
void CallSites::count_naps(const Wait& wait) {
  const bool has_worked =
      std::exchange(has_worked_since_nap_, wait.kind != WaitKind::timer || !wait.place);
  if (has_worked_since_nap_) return;
  CallSite& site = sites_[site_key(wait)];
  const bool is_back = std::exchange(last_nap_, site_key(wait)) != site_key(wait);
  site.naps += wait.count;
  site.returns += is_back ? 1 : 0;
  if (ran_since_nap_ < wait.count * kOneCheck)
    site.repeated_naps += wait.count - (has_worked || is_back ? 1 : 0);
  ran_since_nap_ = 0;
}

const CallSite* CallSites::find(const Wait& wait) const {
  if (const CallSite* site = find_in(sites_, site_key(wait))) return site;
  // It may have been learnt before stacks were read.
  const CallSite* native = find_in(sites_, wait.site());
  return native && native->last_place == 0 ? native : nullptr;
}

void CallSites::end_time_out(Nanos CallSite::*outcome) {
  if (!time_out_) return;
  sites_[time_out_->site()].*outcome += time_out_->slept;
  if (time_out_->place) sites_[site_key(*time_out_)].*outcome += time_out_->slept;
  time_out_.reset();
}

void CallSites::add(const Slice& finished) {
  if (sites_.size() > kMostCallSites) sites_.clear();
  ran_since_ += finished.ran;
  if (ran_since_ >= kWorkBetweenWaits) end_time_out(&CallSite::outlasted);
  ran_since_nap_ += finished.ran;
  for (const Wait& wait : finished.waits) {
    if (wait.count == 0 || wait.has(Mark::gil)) continue;
    if (wait.kind != WaitKind::metadata) count_naps(wait);  // that may be the check
    const bool is_renewal = time_out_ && site_key(*time_out_) == site_key(wait);
    end_time_out(is_renewal ? &CallSite::renewed : &CallSite::outlasted);
    if (is_file_wait(wait.kind)) continue;
    for (const std::uint64_t key : {std::uint64_t{wait.site()}, site_key(wait)}) {
      CallSite& site = sites_[key];
      site.last_place = wait.place.value_or(site.last_place);
      if (wait.waker() != 0) site.last_waker = wait.waker();
      if (wait.waker() != 0 || wait.kind == WaitKind::stranger) site.answered += wait.longest;
      if (!wait.place) break;
    }
    if (wait.kind != WaitKind::unanswered) continue;
    time_out_ = wait;
    ran_since_ = 0;
  }
}

}  // namespace whystall
