#include "feed/observation.h"
#include "base/version.h"
#include "collect/sampler.h"
#include "host/own_names.h"
#include "stall/filter/job_filter.h"

namespace whystall {
namespace {

// Some hooks are attached only once a tick has shown the need, so the first one is short.
constexpr Nanos kFirstTick = 100 * kMillisecond;
// A wait is followed one process further with each tick, so those come sooner while it leads on.
constexpr Nanos kFollowingTick = 250 * kMillisecond;
constexpr Nanos kFollowQuicklyFor = 3 * kSecond;

}  // namespace

RecordingHeader header_for(const Settings& settings) {
  return {own_host_name(), std::string(kVersion), settings.threshold};
}

Result<> observe(const Settings& settings, Nanos duration, const Pacer& pacer,
                 const ObservationHooks& hooks) {
  Sampler sampler(
      settings, settings.selection.empty() ? Scope::selected_and_discovered : Scope::selected_only);
  if (auto ready = sampler.check_required(); !ready) return ready;
  if (auto selected = sampler.check_selection(); !selected) return selected;

  if (auto begun = hooks.on_header(header_for(settings)); !begun) return begun;

  JobFilter filter = JobFilter::for_all_watched(settings.selection);
  bool leads_on = false;
  const auto sample = [&] {
    Frame frame = sampler.sample();
    sampler.follow({.traces_io = true});
    const Nanos time = frame.time;
    filter.apply(frame);
    hooks.on_frame(std::move(frame));
    const Needs needs = hooks.needs();
    sampler.probe(needs.peers_to_probe);
    sampler.trace_cuda(needs.roles.ranks);
    sampler.trace_python(needs.roles.stacks, SamplingPace::close);
    leads_on = sampler.watch_outsiders(needs.outsiders);
    return time;
  };
  const Nanos start = sample();
  if (auto started = hooks.on_start(); !started) return started;

  const Nanos end = start + duration;
  for (Nanos next_tick = start + kFirstTick;;) {
    const Nanos wake = std::min({next_tick, end, monotonic_now() + kProgressInterval});
    const bool last = pacer.wait_until(wake, sampler) == Pacer::Wake::stop ||
                      monotonic_now() >= end || !hooks.on_progress(monotonic_now() - start);
    if (last || monotonic_now() >= next_tick) {
      const Nanos elapsed = sample() - start;
      next_tick = start + (elapsed / kTick + 1) * kTick;
      if (leads_on && elapsed < kFollowQuicklyFor)
        next_tick = std::min(next_tick, start + elapsed + kFollowingTick);
    }
    if (last) return {};
  }
}

}  // namespace whystall
