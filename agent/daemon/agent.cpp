// The agent's main loop: sample once a tick, and between ticks serve clients and take over new
// settings. All of that is on one thread, so anything that may hang runs elsewhere
// (base/background.h).
#include "daemon/agent.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "base/text.h"
#include "collect/sampler.h"
#include "config/config_file.h"
#include "daemon/monitor.h"
#include "feed/pacer.h"
#include "metrics/publish/reloads.h"
#include "store/incidents.h"

namespace whystall {
namespace {

// Trouble on an RDMA port calls for an early tick, but wakes nobody. Looking this often reports it
// within about half a second.
constexpr Nanos kLookForNewsEvery = 350 * kMillisecond;
// A client can ask for an early tick, but not so often that sampling takes a whole core.
constexpr Nanos kShortestTick = 100 * kMillisecond;
// Shorter than a reload waits for any one step.
constexpr Nanos kPatienceWithStateDirectory = kLongestReadStep * 3 / 4;

// Waits until the next tick, or until a client or trouble on an RDMA port calls for an earlier one.
// Returns false if the agent is to stop.
bool rest(Pacer& pacer, Sampler& sampler, ControlServer* control, Reloads<AgentPlan>& reloads,
          Nanos next_tick) {
  const Nanos earliest = monotonic_now() + kShortestTick;
  while (true) {
    reloads.tend();
    const bool is_asked = control && control->wants_tick();
    const Nanos due = std::min({next_tick, sampler.news_due(), is_asked ? earliest : next_tick});
    Nanos wake_at = std::min(due, monotonic_now() + kLookForNewsEvery);
    if (control) {
      const bool is_resting = monotonic_now() < control->rests_until();
      pacer.also_wake_on(is_resting ? -1 : control->descriptor());
      if (is_resting) wake_at = std::min(wake_at, control->rests_until());
    }
    const auto wake = pacer.wait_until(wake_at, sampler);
    if (wake == Pacer::Wake::stop) return false;
    if (control && wake == Pacer::Wake::input) control->serve(sampler);
    if (monotonic_now() < due) continue;
    if (is_asked && due < next_tick) control->note_early_tick();
    return true;
  }
}

// For the control socket and the incident directory. Metrics are still worth serving without them,
// so only a mistake in the settings stops the agent.
Result<> go_on_without(std::string_view what, const Error& error) {
  if (error.kind == ErrorKind::bad_input) return Failure(error);
  spdlog::warn("{}: {}; {}", what, printable(error.what), error.remedy);
  return {};
}

void warn_of_missing_collectors(const Sampler& sampler) {
  for (const CollectorStatus& status : sampler.statuses()) {
    if (status.reason.empty() || status.state == CollectorState::off) continue;
    spdlog::warn("the {} collector is {}: {}; {}", status.name,
                 status.state == CollectorState::active ? "limited" : "not running", status.reason,
                 status.remedy);
  }
}

Result<> prepare_recorder(const RecorderSettings& recorder) {
  if (recorder.incidents_per_hour == 0) return {};
  // A disk that hangs is no reason to do without metrics, or to refuse other settings.
  Detached making(
      [directory = recorder.state_directory] { return make_incident_directory(directory); });
  const Result<> made = making.await(monotonic_now() + kPatienceWithStateDirectory)
                            ? making.take()
                            : fail(ErrorKind::failed, recorder.state_directory + " does not answer",
                                   "check the disk or server behind it");
  return made ? made : go_on_without("incidents may not be saved", made.error());
}

// This is on another thread.
Result<AgentPlan> plan_reload(const ReadSettings& read_again, const ReadStep& step) {
  return read_again()
      .and_then(
          [&](Settings&& fresh) { return plan_agent(std::move(fresh), Occasion::reload, step); })
      .and_then([&](AgentPlan&& plan) {
        step.begin(plan.settings.recorder.state_directory);
        return prepare_recorder(plan.settings.recorder).map([&] { return std::move(plan); });
      });
}

// All that can fail comes before anything is changed.
Result<> take_over(const Settings& at_start, const AgentPlan& plan, Publisher& publisher,
                   Sampler& sampler, Monitor& monitor) {
  const Settings& fresh = plan.settings;
  return publisher.reconfigure(plan.publishing).map([&] {
    sampler.reconfigure(fresh);
    monitor.reconfigure(fresh);
    for (const std::string& key : changed_keys(at_start.written, fresh.written)) {
      if (takes_restart(key)) warn_of_restart(key);
    }
  });
}

Result<> keep_watch(const Settings& settings, const ReadSettings& read_again, Pacer& pacer,
                    Sampler& sampler, Publisher& publisher) {
  auto opened = ControlServer::open(settings);
  ControlServer* control = opened ? &*opened : nullptr;
  Result<> ready = opened ? Result<>() : go_on_without("commands will work alone", opened.error());
  if (ready) ready = prepare_recorder(settings.recorder);
  if (!ready) return ready;

  Monitor monitor(settings, publisher, control);
  Reloads<AgentPlan> reloads(
      publisher, std::bind_front(plan_reload, read_again),
      [&](AgentPlan&& plan) { return take_over(settings, plan, publisher, sampler, monitor); });
  Nanos next_tick = monotonic_now();
  do {
    const bool is_early = monotonic_now() < next_tick;
    monitor.tick(sampler, is_early);
    if (!is_early) next_tick += monitor.tick_length();
    // After a pause, go on from now instead of catching up.
    if (next_tick < monotonic_now()) next_tick = monotonic_now() + monitor.tick_length();
  } while (rest(pacer, sampler, control, reloads, next_tick));
  monitor.finish(sampler);
  return {};
}

}  // namespace

Result<> run_agent(const AgentPlan& plan, const ReadSettings& read_again) {
  const Settings& settings = plan.settings;
  allow_many_descriptors();  // each flow to each target holds a socket
  auto pacer = Pacer::create();
  if (!pacer) return Failure(pacer.error());

  const auto publisher = Publisher::start(plan.publishing);
  if (!publisher) return Failure(publisher.error());

  // Uprobes change the job's code, so the agent attaches them only for a client, or if its settings
  // ask for them.
  Sampler sampler(settings, Scope::selected_and_discovered, CudaUse::for_clients);
  if (auto ready = sampler.check_required(); !ready) return ready;
  if (auto selected = sampler.check_selection(); !selected) return selected;
  warn_of_missing_collectors(sampler);
  return keep_watch(settings, read_again, *pacer, sampler, **publisher);
}

}  // namespace whystall
