#include "daemon/monitor.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <ranges>
#include <thread>

#include "daemon/ceiling_series.h"
#include "feed/pacer.h"
#include "frame/arithmetic.h"
#include "host/own_names.h"
#include "metrics/node_name_series.h"
#include "path/series/mesh_series.h"
#include "path/series/path_series.h"
#include "stall/needs.h"
#include "stall/series/subjects.h"

namespace whystall {
namespace {

// The I/O hooks cost the job time, so they are attached only when it waits for I/O. They stay this
// long, so that a stall that comes and goes is seen whole.
constexpr Nanos kKeepTracingIo = 60 * kSecond;
// The node's name and addresses seldom change.
constexpr Nanos kReadNamesEvery = 60 * kSecond;
// A watch that hangs on a name server or a list of members must not hold up the agent's end.
constexpr Nanos kPatienceWithWatches = kSecond;

template <typename Match>
Period without_jobs_of(Period tick, Match match) {
  std::erase_if(tick.jobs, [&](const auto& entry) {
    return std::ranges::any_of(entry.second.ranks | std::views::keys, match);
  });
  return tick;
}

// Destroys the watches on another thread.
template <typename Watches>
Detached<> retire(Watches& watches) {
  return Detached([old = std::exchange(watches, Watches())]() mutable { old = Watches(); });
}

OtlpPush::FastSource fast_series_of(const Sampler& sampler) {
  return [peepholes = sampler.rdma_peepholes()] {
    SeriesStore store;
    for (const auto& peek : peepholes) {
      for (const auto& [key, port] : peek()) kRdmaSeries.fill_totals(key, port, store);
    }
    return store;
  };
}

bool has_a_stall(const Period& period, double threshold) {
  return std::ranges::any_of(
      period.jobs, [&](const auto& entry) { return entry.second.counted().is_stalled(threshold); });
}

bool has_waited_for_a_peer(const Period& tick) {
  return std::ranges::any_of(tick.node.remote.flows,
                             [](const auto& one) { return one.second > 0; });
}

CpuLimit ceiling_in(const Settings& settings) {
  if (settings.cpu_ceiling) return {*settings.cpu_ceiling};
  return CpuLimit::by_default(std::thread::hardware_concurrency());
}

// Call it on the thread that takes the ticks.
Spending spending_until(Nanos now) {
  const Nanos sampling = thread_cpu_time();
  return {now, programs_time(), sampling, time_on(CLOCK_PROCESS_CPUTIME_ID) - sampling};
}

}  // namespace

Monitor::Monitor(const Settings& settings, Publisher& publisher, ControlServer* control)
    : settings_(settings),
      publisher_(publisher),
      control_(control),
      fabric_(settings.verdict_window),
      recent_(settings.verdict_window),
      history_(settings.recorder.memory, settings.recorder.history),
      recorder_(settings, history_),
      ceiling_(ceiling_in(settings), std::random_device()()) {
  if (control_) control_->answer_from(history_, std::bind_front(&Monitor::summarize, this));
}

Monitor::~Monitor() {
  stop_path_watches();
  retiring_.push_back(retire(path_watches_));
  retiring_.push_back(retire(mesh_));
  const Nanos deadline = monotonic_now() + kPatienceWithWatches;
  for (const Detached<>& ending : retiring_) ending.await(deadline);
}

// Starts the watches that are missing, but only once the retired ones have ended and freed their
// ports.
void Monitor::start_probing() {
  std::erase_if(retiring_, [](const Detached<>& ending) { return !ending.is_running(); });
  if (!retiring_.empty()) return;
  if (!mesh_ && settings_.mesh.is_on()) mesh_ = std::make_unique<MeshWatch>(settings_);
  if (!path_watches_.empty()) return;
  for (const std::string& target : settings_.tracing.targets)
    path_watches_.emplace_back(settings_.tracing, target);
}

void Monitor::stop_path_watches() {
  for (PathWatch& path : path_watches_) path.request_stop();
}

void Monitor::reconfigure(const Settings& settings) {
  const std::set<std::string> changed = changed_keys(settings_.written, settings.written);
  const auto has_changed = [&](std::string_view section) {
    return std::ranges::any_of(changed, [&](const auto& key) { return key.starts_with(section); });
  };
  settings_ = settings;
  ceiling_.set_limit(ceiling_in(settings));
  fabric_.set_window(settings.verdict_window);
  recent_.set_length(settings.verdict_window);
  recorder_.reconfigure(settings);
  if (control_) control_->reconfigure(settings);
  if (has_changed("probes.")) {
    stop_path_watches();
    retiring_.push_back(retire(path_watches_));
  }
  if (has_changed("probes.") || has_changed("mesh.")) retiring_.push_back(retire(mesh_));
}

Result<std::vector<JobSummary>> Monitor::summarize(const std::string& name,
                                                   const std::optional<Owner>& owner) const {
  // Each is judged on the agent's loop.
  constexpr std::size_t kMostSummaries = 64;
  if (names_a_step(name)) {
    return fail(ErrorKind::bad_input, "a summary is of a whole job, and " + name + " is a step",
                "name the job, or use diagnose --last");
  }
  const std::vector<JobListing> known = totals_.listings();
  const auto exact = exact_names_among(known, owner, {name});
  if (!exact) return Failure(exact.error());
  std::set<std::string> told;
  std::vector<JobSummary> summaries;
  for (const JobListing& job : known) {
    if (told.size() == kMostSummaries) break;
    if ((owner && job.owner != *owner) || (!name.empty() && !job.is_called(exact->at(0))) ||
        !told.insert(job.identity.id).second)
      continue;
    auto summary = totals_.summary_of(job.identity.id, settings_.threshold, owner);
    if (summary) summaries.emplace_back(std::move(*summary)).host = own_host_name();
  }
  if (!summaries.empty()) return summaries;
  return fail(ErrorKind::bad_input,
              fmt::format("the agent has not watched a job {}{}lately",
                          name.empty() ? "" : "'" + name + "' ", owner ? "of yours " : ""),
              "it knows the jobs that it has discovered or was told of: Slurm's for a day, and "
              "others for jobs.keep_finished");
}

Nanos Monitor::tick_length() const { return kTick * ceiling_.plan().tick_factor; }

void Monitor::tick(Sampler& sampler, bool is_early) {
  start_probing();
  Frame frame = sampler.sample();
  const Nanos now = frame.time;
  frame.node.shedding = ceiling_.shedding(now - std::exchange(last_tick_, now));
  for (const auto& [pid, refusal] : std::exchange(refusals_, {}))
    fields::add((frame.node.thinned ? *frame.node.thinned : frame.node.thinned.emplace())[pid],
                refusal);
  const auto stored = history_.add(frame);
  if (!stored) spdlog::warn("the history has a gap: {}", stored.error().what);

  const std::vector<Period> settled = analyzer_.add(std::move(frame));
  for (const Period& period : settled) {
    if (waits_for_io(period)) trace_io_until_ = now + kKeepTracingIo;
    if (has_a_stall(period, settings_.threshold)) {
      // One bad tick, as at the agent's own start, is not worth the cost.
      if (now - std::exchange(last_stall_, now) <= settings_.verdict_window)
        sample_closely_until_ = now + settings_.verdict_window;
    }
    pass_to_recorder(period, sampler.clients());
    history_.add(period);
    totals_.add(period, settings_.threshold);
    period.jobs.empty() ? recent_.clear() : recent_.add(period);
  }
  if (!is_early) ceiling_.end_tick(spending_until(now));
  const std::size_t commands = sampler.clients().count(&ClientTerms::is_live);
  sampler.follow(plan_hooks(now, commands));
  aim_hooks(settled, now, commands > 0, sampler);
  if (control_) control_->after_tick(stored, sampler);

  const Span window{now - std::min(settings_.verdict_window, history_.length()), now};
  for (const Finding& finding : fabric_.add(analyzer_.latest(), now))
    recorder_.add(finding, window, analyzer_.latest());
  recorder_.save_due(now);
  publish(settled, now);
  if (!settled.empty()) note_refusals(settled.back());
  if (OtlpPush& otlp = publisher_.otlp(); otlp.wants_fast_source())
    otlp.set_fast_source(fast_series_of(sampler));
}

// The stages of packets only explain a wait for a peer. With such waits, the preview lets them be
// timed a tick sooner.
HookPlan Monitor::plan_hooks(Nanos now, std::size_t commands) {
  const bool something_waits =
      now - last_stall_ <= settings_.verdict_window || commands > 0 ||
      (ceiling_.has_busy_stages() && has_waited_for_a_peer(analyzer_.latest()) &&
       has_a_stall(analyzer_.preview(), settings_.threshold));
  const bool has_new_command = std::exchange(commands_, commands) < commands;
  const bool begins_to_wait = !std::exchange(something_waits_, something_waits) && something_waits;
  if (has_new_command || begins_to_wait) ceiling_.watch_soon();
  HookPlan plan = ceiling_.begin_tick(something_waits);
  plan.traces_io = now < trace_io_until_ || commands > 0;
  return plan;
}

// A job's own report says what the agent has not kept of it, and reports are made from frames.
void Monitor::note_refusals(const Period& settled) {
  const std::set<std::string> unsaved = recorder_.take_refused();
  for (const auto& [id, job] : settled.jobs) {
    const Thinning refusal{.series = seats_.is_refused(id), .incidents = unsaved.contains(id)};
    if (!refusal.series && !refusal.incidents) continue;
    for (const auto& [pid, rank] : job.ranks) refusals_[pid] = refusal;
  }
}

// Leaves out the jobs that are watched only for a client, so that they cannot use up the quota of
// incidents.
void Monitor::pass_to_recorder(const Period& settled, const ClientSelections& clients) {
  if (!clients.has_borrowed()) return recorder_.add(settled);
  recorder_.add(without_jobs_of(settled, [&](Pid pid) { return clients.is_borrowed(pid); }));
}

void Monitor::aim_hooks(const std::vector<Period>& settled, Nanos now, bool has_clients,
                        Sampler& sampler) {
  Roles roles = analyzer_.roles();
  // A client's window is too short to wait until a tick has settled, so the preview decides.
  if (has_clients) {
    const auto is_off_limits = [&](Pid pid) {
      return sampler.clients().any_for(pid, &ClientTerms::forbids_probes);
    };
    const Period& preview = analyzer_.preview();
    sampler.probe(peers_to_probe(without_jobs_of(preview, is_off_limits), settings_.threshold));
    sampler.watch_outsiders(outsiders_to_watch(preview));
    roles.stacks.followed = threads_to_follow(preview, settings_.threshold);
  } else if (!settled.empty()) {
    sampler.probe(peers_to_probe(settled.back(), settings_.threshold));
    sampler.watch_outsiders(outsiders_to_watch(settled.back()));
    if (now < sample_closely_until_)
      roles.stacks.followed = threads_to_follow(settled.back(), settings_.threshold);
  }
  sampler.trace_cuda(roles.ranks);
  const bool is_close = now < sample_closely_until_ || has_clients;
  sampler.trace_python(roles.stacks, is_close ? SamplingPace::close : SamplingPace::sparing);
}

void Monitor::publish(const std::vector<Period>& settled, Nanos now) {
  const auto verdicts = recent_.verdicts(analyzer_, settings_.threshold);
  const auto planned =
      recent_.explain(fix_turns_.due(verdicts, now), analyzer_, settings_.threshold);
  totals_.forget_ended(settings_.keep_finished);
  std::vector<PathUpdate> paths;
  std::ranges::transform(path_watches_, std::back_inserter(paths), &PathWatch::take);
  std::optional<std::vector<OwnAddress>> addresses;
  if (now >= names_due_) {
    addresses = own_addresses();
    names_due_ = now + kReadNamesEvery;
  }
  publisher_.update(now, [&](SeriesStore& store) {
    if (addresses) kNodeNameSeries.fill(own_host_name(), *addresses, store);
    mesh_ ? kMeshSeries.fill(mesh_->take(), now, store) : kMeshSeries.clear_gauges(store);
    kPathSeries.fill(paths, now, store);
    fill_node_series(analyzer_.latest(), now, store);
    fabric_.fill_series(store);
    recorder_.fill_series(store);
    kCeilingSeries.fill(ceiling_, tick_length(), store);
    for (const Period& period : settled) {
      seats_.assign(period, settings_.threshold, store);
      fill_job_series(period, now, store);
    }
    if (!settled.empty()) kWorkloadSeries.fill_verdicts(verdicts, store);
    kLossSeries.fill_fixes(planned, store);
    store.expire_unseen_since(now - settings_.keep_finished);
  });
}

void Monitor::finish(const Sampler& sampler) {
  for (const Period& period : analyzer_.finish()) pass_to_recorder(period, sampler.clients());
  recorder_.finish();
}

}  // namespace whystall
