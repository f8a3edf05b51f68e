#include "collect/sampler.h"

#include "base/files.h"
#include "base/maps.h"
#include "collect/bpf/loaded_programs.h"
#include "collect/cuda/cuda_collector.h"
#include "collect/jobs/discovery.h"
#include "collect/python/python_collector.h"
#include "collect/rdma/rdma_collector.h"
#include "collect/sched/sched_collector.h"
#include "host/cpus.h"
#include "host/pods.h"

namespace whystall {
namespace {

// Naming a rival's cgroup takes a read of /proc in each tick, so only those seen most are kept.
constexpr std::size_t kMaxCpuRivals = 16;

// It takes a system call for each program, so it is done in each tick only while I/O is traced.
constexpr Nanos kCountSkippedRunsEvery = 5 * kSecond;

void name_cpu_rivals(const CgroupLayout& cgroups, const HostDirectories& directories,
                     std::map<Pid, CpuRival>& rivals) {
  std::map<Pid, std::uint64_t> sightings;
  for (const auto& [pid, rival] : rivals) sightings[pid] = rival.sightings;
  std::size_t kept = 0;
  for (const auto& [pid, count] : largest_first(sightings)) {
    if (++kept > kMaxCpuRivals) {
      rivals.erase(pid);
    } else {
      rivals[pid].cgroup = cgroups.most_specific(pid, directories);
      rivals[pid].user = effective_user_of(pid, directories);
      if (auto cpus = allowed_cpus(pid); !cpus.empty()) rivals[pid].cpus = std::move(cpus);
    }
  }
}

}  // namespace

Sampler::Sampler(const Settings& settings, Scope scope, CudaUse cuda_use)
    : directories_(settings.directories),
      scope_(scope),
      cuda_is_for_clients_(cuda_use == CudaUse::for_clients &&
                           !settings.collectors.contains(kCudaCollector.name)),
      cgroups_(CgroupLayout::detect(settings.directories)),
      invocations_(settings.directories, settings.job_key_variable),
      selector_(settings.selection, settings.directories, cgroups_),
      processes_(settings.directories, cgroups_),
      mounts_(settings.directories),
      namespaces_(settings.directories),
      prober_(namespaces_, settings.probe),
      collectors_(kCollectorRows, settings, cgroups_, namespaces_) {
  if (auto* sched = collectors_.find<SchedCollector>(); sched && scope == Scope::selected_only)
    sched->widen_capacity();
  if (cuda_is_for_clients_) collectors_.switch_to(kCudaCollector, false);
}

Result<> Sampler::check_can_serve_clients() const {
  if (collectors_.find<SchedCollector>()) return {};
  return fail(ErrorKind::unsupported, "the agent's sched collector is not running",
              "pass --no-agent");
}

// A caller from outside our PID namespace has no number, and is taken for one on the host.
std::optional<std::string> Sampler::realm_of(Pid caller) const {
  if (caller == 0) return "";
  const CgroupIdentity cgroup = identify_cgroups(cgroups_.of_process(caller, directories_));
  if (is_exiting_or_gone(caller, directories_)) return std::nullopt;
  return whystall::realm_of(cgroup, find_pod(cgroup, directories_));
}

// An agent may start before the jobs and cgroups that it is to watch.
Result<> Sampler::check_selection() {
  return scope_ == Scope::selected_only ? selector_.settle(invocations_) : selector_.check_pids();
}

void Sampler::watch_new_jobs(Nanos now) {
  const std::set<Pid> watched = processes_.watched();
  std::set<Pid> roots = selector_.find(now, invocations_);
  // Discovery runs under a selector too, since it also says who holds a GPU.
  collectors_.with<Discovery>([&](Discovery& discovery) {
    return discovery.find_trainers(now, clients_.without_borrowed(watched), invocations_)
        .map([&](std::set<Pid> trainers) {
          if (scope_ == Scope::selected_and_discovered) roots.merge(trainers);
        });
  });
  clients_.add_roots(watched, roots);
  std::erase_if(roots, [&](Pid pid) { return watched.contains(pid); });
  collectors_.with<SchedCollector>([&](SchedCollector& sched) {
    std::set<Pid> unwanted = outsiders_.unwanted(now);
    std::erase_if(unwanted, [&](Pid pid) { return roots.contains(pid); });
    unwanted.merge(clients_.unwanted());
    sched.release(unwanted);
    return sched.watch(roots);
  });
}

void Sampler::add_job_context(Frame& frame) {
  const auto* discovery = collectors_.find<Discovery>();
  processes_.collect(discovery ? discovery->gpu_holders() : std::set<Pid>(), invocations_, frame);
  if (auto* sched = collectors_.find<SchedCollector>())
    sched->share_out(processes_.claimants(), frame);
  mounts_.collect(processes_, frame);
  shared_memory_.collect(processes_, directories_, frame);
  if (frame.threads.empty()) return;
  name_cpu_rivals(cgroups_, directories_, frame.node.cpu_rivals);
  const std::string stat = read_or_empty(directories_.proc + "/stat");
  frame.node.cpu_busy = parse_cpu_busy(stat, monotonic_now());
  collectors_.collect_for_jobs(processes_, frame);
}

Frame Sampler::sample() {
  if (cuda_is_for_clients_) {
    const bool is_wanted = clients_.any(&ClientTerms::wants_cuda);
    if (!is_wanted) trace_cuda({});
    collectors_.switch_to(kCudaCollector, is_wanted);
  }
  collectors_.start_loaded_modules();
  watch_new_jobs(monotonic_now());

  Frame frame;
  frame.time = monotonic_now();  // not earlier, since all of the above can take a while
  frame.unix_time = unix_now();
  collectors_.collect(frame);
  if (frame.time >= count_skipped_runs_at_) {
    skipped_runs_ = count_skipped_runs();
    count_skipped_runs_at_ = frame.time + kCountSkippedRunsEvery;
  }
  frame.node.skipped_runs = skipped_runs_;
  clients_.follow(frame);
  outsiders_.follow(frame);
  frame.node.remote.probes = prober_.read();
  add_job_context(frame);
  frame.collectors = collectors_.statuses();
  return frame;
}

void Sampler::reconfigure(const Settings& settings) {
  const auto dropped = selector_.select_cgroups(settings.selection.cgroups, processes_.watched());
  clients_.disown(dropped);
  if (auto* discovery = collectors_.find<Discovery>(); discovery && !dropped.empty())
    discovery->start_over();
  prober_.allow(settings.probe);
}

void Sampler::follow(const HookPlan& plan) {
  if (plan.traces_io) count_skipped_runs_at_ = 0;
  collectors_.with<Collector>([&](Collector& collector) { return collector.follow(plan); });
}

bool Sampler::watch_outsiders(const std::map<Pid, Claimant>& processes) {
  const std::set<Pid> added = outsiders_.want(processes, monotonic_now());
  collectors_.with<SchedCollector>(
      [&](SchedCollector& sched) { return sched.watch_outsiders(added); });
  return !added.empty();
}

void Sampler::trace_cuda(std::set<Pid> trainers) {
  if (cuda_is_for_clients_)
    std::erase_if(trainers,
                  [&](Pid pid) { return !clients_.any_for(pid, &ClientTerms::wants_cuda); });
  if (auto* cuda = collectors_.find<CudaCollector>()) cuda->probe(trainers, processes_.claimants());
}

void Sampler::trace_python(const StackWishes& wishes, SamplingPace pace) {
  if (auto* python = collectors_.find<PythonCollector>())
    python->aim(wishes, pace, processes_.claimants());
}

std::vector<std::function<RdmaPorts()>> Sampler::rdma_peepholes() const {
  if (const auto* rdma = collectors_.find<RdmaCollector>()) return rdma->peepholes();
  return {};
}

Nanos Sampler::news_due() const {
  const auto* rdma = collectors_.find<RdmaCollector>();
  return rdma ? rdma->news_due() : PortSampler::kNever;
}

int Sampler::filling_descriptor() const {
  const auto* sched = collectors_.find<SchedCollector>();
  return sched ? sched->filling_descriptor() : -1;
}

void Sampler::drain() {
  if (auto* sched = collectors_.find<SchedCollector>()) sched->drain();
}

}  // namespace whystall
