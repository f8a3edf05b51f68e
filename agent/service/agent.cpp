#include "service/agent.h"

#include <sys/resource.h>

#include <deque>

#include <spdlog/spdlog.h>

#include "analysis/analyzer.h"
#include "analysis/needs.h"
#include "analysis/reporting.h"
#include "export/path_recorder.h"
#include "export/recorder.h"
#include "service/pacer.h"
#include "service/path_watch.h"
#include "service/routes.h"

namespace whystall {
namespace {

// One tick, with room for jitter.
constexpr Nanos kHindsight = kTick * 9 / 10;
constexpr Nanos kKeepTracingIo = 60 * kSecond;

class Monitor {
 public:
  Monitor(const Settings& settings, Routes& routes) : settings_(settings), routes_(routes) {
    for (const std::string& target : settings.tracing.targets)
      paths_.emplace_back(settings.tracing, target);
  }
  ~Monitor() {
    for (PathWatch& path : paths_) path.request_stop();
  }

  void tick(Sampler& sampler) {
    Frame frame = sampler.sample();
    const Nanos now = frame.time;
    const std::vector<Period> settled = analyzer_.add(std::move(frame));
    for (const Period& period : settled) {
      if (waits_for_io(period)) trace_io_until_ = now + kKeepTracingIo;
      remember(period);
    }
    sampler.trace_io(now < trace_io_until_);
    if (!settled.empty()) sampler.probe(peers_to_probe(settled.back(), settings_.threshold));

    const Report report = judge_recent();
    std::vector<PathUpdate> paths;
    std::ranges::transform(paths_, std::back_inserter(paths), &PathWatch::take);
    routes_.update(now, [&](SeriesStore& store) {
      record_paths(paths, now, store);
      record_node(analyzer_.latest(), now, store);
      for (const Period& period : settled) record_jobs(period, now, store);
      if (!settled.empty()) record_verdicts(report, settled.back(), store);
      store.expire_unseen_since(now - settings_.keep_finished);
    });
  }

 private:
  void remember(const Period& period) {
    if (period.jobs.empty()) return recent_.clear();
    recent_.push_back(period);
    while (static_cast<Nanos>(recent_.size()) * kTick > settings_.verdict_window) {
      recent_.pop_front();
    }
  }

  Report judge_recent() const {
    Period window;
    for (const Period& period : recent_) window.append(period);
    return make_report(window, settings_.threshold);
  }

  const Settings& settings_;
  Routes& routes_;
  Analyzer analyzer_{kHindsight};
  std::deque<Period> recent_;
  Nanos trace_io_until_ = 0;
  std::deque<PathWatch> paths_;
};

}  // namespace

Result<> run_agent(const Settings& settings) {
  // Each flow to each target holds a socket.
  if (rlimit files{}; ::getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &files);
  }
  const auto pacer = Pacer::create();
  if (!pacer) return Failure(pacer.error());
  Routes routes;
  const auto server = HttpServer::start(settings.listen, [&](std::string_view path) {
    return routes.respond(path, monotonic_now());
  });
  if (!server) return Failure(server.error());

  Sampler sampler(settings, Scope::selected_and_discovered);
  if (auto ready = sampler.check_required(); !ready) return ready;
  if (auto selected = sampler.check_selection(); !selected) return selected;
  for (const CollectorStatus& status : sampler.statuses()) {
    if (status.state == CollectorState::active || status.state == CollectorState::off) continue;
    spdlog::warn("the {} collector is not running: {}; {}", status.name, status.reason,
                 status.remedy);
  }
  spdlog::info("serving /metrics on port {}", (*server)->port());

  Monitor monitor(settings, routes);
  Nanos next_tick = monotonic_now();
  do {
    monitor.tick(sampler);
    next_tick += kTick;
    // After a pause, go on from now instead of catching up.
    if (next_tick < monotonic_now()) next_tick = monotonic_now() + kTick;
  } while (pacer->wait_until(next_tick, sampler));
  return {};
}

}  // namespace whystall
