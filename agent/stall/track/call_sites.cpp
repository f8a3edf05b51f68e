#include "stall/track/call_sites.h"

#include "base/maps.h"

namespace whystall {
namespace {

// Bounds memory. A thread with more call sites starts learning them afresh.
constexpr std::size_t kMostCallSites = 256;

// Going round a loop that only waits again takes far less CPU time than this.
constexpr Nanos kWorkBetweenWaits = 2 * kMillisecond;

}  // namespace

const CallSite* CallSites::find(const Wait& wait) const { return find_in(sites_, site_key(wait)); }

void CallSites::end_time_out(Nanos CallSite::*outcome) {
  if (!time_out_) return;
  sites_[time_out_->site()].*outcome += time_out_->slept;
  if (time_out_->place) sites_[site_key(*time_out_)].*outcome += time_out_->slept;
  time_out_.reset();
}

void CallSites::add(const Slice& finished) {
  if (sites_.size() > kMostCallSites) sites_.clear();
  if ((ran_since_ += finished.ran) >= kWorkBetweenWaits) note_work();
  for (const Wait& wait : finished.waits) {
    if (wait.count == 0 || wait.has(Mark::gil)) continue;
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
