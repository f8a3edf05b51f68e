#include "collect/sampler.h"

#include <malloc.h>

#include <algorithm>

#include <spdlog/spdlog.h>

#include "base/files.h"
#include "base/maps.h"
#include "collect/block/block_collector.h"
#include "collect/jobs/discovery.h"
#include "collect/sched/sched_collector.h"
#include "host/cpus.h"
#include "host/limits.h"
#include "host/prerequisites.h"

namespace whystall {
namespace {

constexpr std::size_t kMaxCpuRivals = 16;

template <typename Collector>
Result<> store(Result<std::unique_ptr<Collector>> started, std::unique_ptr<Collector>& slot) {
  if (!started) return Failure(started.error());
  slot = std::move(*started);
  return {};
}

void name_cpu_rivals(const HostPaths& paths, std::map<Pid, CpuRival>& rivals) {
  std::map<Pid, std::uint64_t> sightings;
  for (const auto& [pid, rival] : rivals) sightings[pid] = rival.sightings;
  std::size_t kept = 0;
  for (const auto& [pid, count] : largest_first(sightings)) {
    if (++kept > kMaxCpuRivals) {
      rivals.erase(pid);
    } else {
      rivals[pid].cgroup = most_specific_cgroup(pid, paths);
    }
  }
}

}  // namespace

CollectorStatus& Sampler::status_of(const CollectorInfo& collector) {
  return *std::ranges::find(statuses_, collector.name, &CollectorStatus::name);
}

template <typename Start>
void Sampler::start(const CollectorInfo& collector, Start try_start) {
  const std::string name(collector.name);
  const bool* wanted = find_in(settings_.collectors, name);
  if (wanted != nullptr && !*wanted) {
    statuses_.push_back({name, CollectorState::off, "turned off", "pass --collector." + name});
    return;
  }
  const Result<> outcome = try_start();
  if (outcome) {
    statuses_.push_back({name, CollectorState::active, {}, {}});
    return;
  }
  const Error& error = outcome.error();
  const bool unsupported = error.kind == ErrorKind::unsupported;
  statuses_.push_back({name, unsupported ? CollectorState::unsupported : CollectorState::failed,
                       error.what, error.remedy});
  if (required_ && (wanted != nullptr || name == kSchedCollector.name)) required_ = outcome;
}

template <typename Collector>
void Sampler::stop_on_error(const CollectorInfo& info, std::unique_ptr<Collector>& collector,
                            const Result<>& outcome) {
  if (outcome) return;
  spdlog::error("the {} collector has stopped: {}", info.name, outcome.error().what);
  status_of(info) = {std::string(info.name), CollectorState::failed, outcome.error().what,
                     "restart whystall"};
  collector.reset();
}

Sampler::Sampler(const Settings& settings, Scope scope)
    : settings_(settings),
      scope_(scope),
      cgroups_(CgroupLayout::detect(settings.paths)),
      invocations_(settings.paths, settings.job_key_variable),
      selector_(settings.selection, settings.paths, cgroups_),
      processes_(settings.paths),
      mounts_(settings.paths) {
  {
    const Result<KernelTypes> kernel = KernelTypes::load();
    const Result<> bpf = kernel ? Result<>() : Failure(kernel.error());
    const Result<> tasks = bpf.and_then([&] { return check_host_pids(settings.paths); });

    start(kSchedCollector, [&] {
      return tasks.and_then([&] { return store(SchedCollector::start(*kernel), sched_); });
    });
    start(kBlockCollector, [&] {
      return bpf.and_then(
          [&] { return store(BlockCollector::start(*kernel, settings.paths, cgroups_), block_); });
    });
    start(kCgroupCollector, [&]() -> Result<> {
      if (!cgroups_.all.empty()) return {};
      return fail(ErrorKind::unsupported, "no cgroup filesystem is mounted",
                  "mount the host's /sys/fs/cgroup; read-only is enough");
    });
    start(kDiscoveryCollector,
          [&] { return tasks.and_then([&] { return store(Discovery::start(), discovery_); }); });
  }
  ::malloc_trim(0);  // loading left megabytes of type information on the heap
}

Sampler::~Sampler() = default;

// An agent may start before the jobs and cgroups that it is to watch.
Result<> Sampler::check_selection() {
  return scope_ == Scope::selected_only ? selector_.check_all(invocations_)
                                        : selector_.check_pids();
}

void Sampler::watch_new_jobs(Frame& frame) {
  const std::set<Pid> watched = processes_.watched();
  std::set<Pid> roots = selector_.find(frame.time, invocations_);
  if (discovery_) {
    // Under a selector it still says who holds a GPU.
    auto trainers = discovery_->find_trainers(frame.time, watched, invocations_);
    frame.node.lost_events += discovery_->lost_events();
    if (!trainers) stop_on_error(kDiscoveryCollector, discovery_, Failure(trainers.error()));
    if (trainers && scope_ == Scope::selected_and_discovered) roots.merge(*trainers);
  }
  std::erase_if(roots, [&](Pid pid) { return watched.contains(pid); });
  if (sched_) stop_on_error(kSchedCollector, sched_, sched_->watch(roots));
}

void Sampler::add_job_context(Frame& frame) {
  processes_.collect(discovery_ ? discovery_->gpu_holders() : std::set<Pid>(), invocations_, frame);
  if (frame.threads.empty()) return;
  mounts_.collect(frame);
  name_cpu_rivals(settings_.paths, frame.node.cpu_rivals);
  const std::string stat = read_or_empty(settings_.paths.proc + "/stat");
  frame.node.cpu_busy = parse_cpu_busy(stat, monotonic_now());
  if (status_of(kCgroupCollector).state == CollectorState::active) {
    read_limits(cgroups_, processes_.cgroups(), frame.node);
  }
}

Frame Sampler::sample() {
  Frame frame;
  frame.time = monotonic_now();
  watch_new_jobs(frame);
  frame.time = monotonic_now();  // finding jobs can take a while
  frame.unix_time = unix_now();
  if (sched_) stop_on_error(kSchedCollector, sched_, sched_->collect(frame));
  if (block_) stop_on_error(kBlockCollector, block_, block_->collect(frame.time, frame.node));
  add_job_context(frame);
  frame.collectors = statuses_;
  return frame;
}

void Sampler::trace_io(bool on) {
  if (sched_) stop_on_error(kSchedCollector, sched_, sched_->trace_io(on));
  if (block_) stop_on_error(kBlockCollector, block_, block_->count_submitters(on));
}

int Sampler::filling_descriptor() const { return sched_ ? sched_->filling_descriptor() : -1; }

void Sampler::drain() {
  if (sched_) sched_->drain();
}

}  // namespace whystall
