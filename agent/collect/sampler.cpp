#include "collect/sampler.h"

#include <malloc.h>

#include <algorithm>

#include <spdlog/spdlog.h>

#include "base/files.h"
#include "base/maps.h"
#include "collect/block/block_collector.h"
#include "collect/cuda/cuda_collector.h"
#include "collect/gpu/gpu_collector.h"
#include "collect/jobs/discovery.h"
#include "collect/mounts/fuse_collector.h"
#include "collect/mounts/nfs_collector.h"
#include "collect/net/net_collector.h"
#include "collect/rdma/rdma_collector.h"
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

CollectorStatus status_after(const CollectorInfo& collector, const Result<>& outcome) {
  const std::string name(collector.name);
  if (outcome) return {name, CollectorState::active, {}, {}};
  const Error& error = outcome.error();
  const bool unsupported = error.kind == ErrorKind::unsupported;
  return {name, unsupported ? CollectorState::unsupported : CollectorState::failed, error.what,
          error.remedy};
}

CollectorStatus turned_off(const CollectorInfo& collector) {
  const std::string name(collector.name);
  return {name, CollectorState::off, "turned off", "pass --collector." + name};
}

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
  CollectorStatus& status = status_of(collector);
  const bool* wanted = find_in(settings_.collectors, name);
  if (wanted != nullptr && !*wanted) {
    status = turned_off(collector);
    return;
  }
  const Result<> outcome = try_start();
  status = status_after(collector, outcome);
  if (required_ && (wanted != nullptr || name == kSchedCollector.name)) required_ = outcome;
}

void Sampler::note_limit(const CollectorInfo& collector, const Result<>& check) {
  CollectorStatus& status = status_of(collector);
  if (check || status.state != CollectorState::active) return;
  status.reason = check.error().what;
  status.remedy = check.error().remedy;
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

Sampler::Sampler(const Settings& settings, Scope scope, CudaUse cuda_use)
    : settings_(settings),
      scope_(scope),
      cuda_is_for_clients_(cuda_use == CudaUse::for_clients &&
                           !settings.collectors.contains(kCudaCollector.name)),
      cgroups_(CgroupLayout::detect(settings.directories)),
      invocations_(settings.directories, settings.job_key_variable),
      selector_(settings.selection, settings.directories, cgroups_),
      processes_(settings.directories, cgroups_),
      mounts_(settings.directories),
      namespaces_(settings.directories),
      prober_(namespaces_, settings.probe) {
  for (const CollectorInfo& collector : kCollectors)
    statuses_.push_back({.name = std::string(collector.name)});
  {
    const Result<KernelTypes> kernel = KernelTypes::load();
    const Result<> bpf = kernel ? Result<>() : Failure(kernel.error());
    const Result<> tasks = bpf.and_then([&] { return check_procfs(settings.directories); });

    start(kSchedCollector,
          [&] { return tasks.and_then([&] { return store(SchedCollector::start(), sched_); }); });
    start(kBlockCollector, [&] {
      return bpf.and_then([&] {
        return store(BlockCollector::start(*kernel, settings.directories, cgroups_), block_);
      });
    });
    start(kCgroupCollector, [&]() -> Result<> {
      if (!cgroups_.all.empty()) return {};
      return fail(ErrorKind::unsupported, "no cgroup filesystem is mounted",
                  "mount the host's /sys/fs/cgroup; read-only is enough");
    });
    start(kDiscoveryCollector,
          [&] { return tasks.and_then([&] { return store(Discovery::start(), discovery_); }); });
    start(kNetCollector, [&] {
      return bpf.and_then([&] {
        return store(
            NetCollector::start(*kernel, namespaces_, sched_ ? sched_->threads() : nullptr), net_);
      });
    });
    note_limit(kSchedCollector, check_sees_all_jobs());
    note_limit(kCgroupCollector, cgroups_.check_reaches_host());
    if (net_ && !net_->limit().empty())
      note_limit(kNetCollector,
                 fail(ErrorKind::unsupported, std::string(net_->limit()), "use a newer kernel"));

    cuda_is_for_clients_ ? suit_cuda_to_clients() : start_cuda(kernel);
    std::set<std::string_view> built_in;
    if (kernel && kernel->has_tracepoint("nfs_initiate_read")) built_in.insert(kNfsCollector.name);
    if (kernel && kernel->has_tracepoint("fuse_request_end")) built_in.insert(kFuseCollector.name);
    start_module_collectors(bpf, built_in);
  }
  // These two keep looking for their devices.
  start(kGpuCollector, [&] { return (gpu_ = std::make_unique<GpuCollector>())->state(); });
  start(kRdmaCollector,
        [&] { return (rdma_ = std::make_unique<RdmaCollector>(settings, namespaces_))->state(); });
  ::malloc_trim(0);  // loading left megabytes of type information on the heap
}

Sampler::~Sampler() = default;

void Sampler::start_cuda(const Result<KernelTypes>& kernel) {
  start(kCudaCollector, [&]() -> Result<> {
    if (!kernel) return Failure(kernel.error());
    if (!sched_)
      return fail(ErrorKind::unsupported, "the sched collector is not running", "start that");
    return check_privileges("probe the libraries of jobs", {kMayInspect, kMayRead, kMayOpenMapped})
        .and_then([&] {
          return store(CudaCollector::start(*kernel, settings_, sched_->threads()), cuda_);
        });
  });
}

void Sampler::suit_cuda_to_clients() {
  CollectorStatus& status = status_of(kCudaCollector);
  if (!clients_.any(&ClientTerms::wants_cuda)) {
    cuda_.reset();
    status = turned_off(kCudaCollector);
  } else if (status.state == CollectorState::off) {
    start_cuda(KernelTypes::load());
    ::malloc_trim(0);
  }
}

Result<> Sampler::add_client(ClientId id, const Selection& selection, ClientTerms terms) {
  if (!sched_) {
    return fail(ErrorKind::unsupported, "the agent's sched collector is not running",
                "pass --no-agent");
  }
  Selector selector(selection, settings_.directories, cgroups_);
  return (terms.is_live ? selector.check_all(invocations_) : Result<>()).map([&] {
    clients_.add(id, std::move(selector), terms);
  });
}

// Each has the name of its module, and gets one try, when that is there.
void Sampler::start_module_collectors(const Result<>& bpf,
                                      const std::set<std::string_view>& built_in) {
  const auto start_if_loaded = [&](const CollectorInfo& collector, auto try_start) {
    if (!awaited_modules_.contains(collector.name)) return;
    const bool is_built_in = built_in.contains(collector.name);
    const bool due = !bpf || is_built_in || has_module(collector.name, settings_.directories);
    start(collector, [&]() -> Result<> {
      if (!bpf || is_built_in) return bpf.and_then(try_start);
      if (due)
        return check_privileges("read a module's types", {kMayAdminister}).and_then(try_start);
      return fail(ErrorKind::unsupported,
                  fmt::format("the {} module is not loaded", collector.name),
                  "the collector starts by itself when the module is loaded");
    });
    if (!due) return;
    awaited_modules_.erase(collector.name);
    ::malloc_trim(0);
  };
  start_if_loaded(kNfsCollector, [&] {
    return store(NfsCollector::start(namespaces_, net_ ? net_->connections() : ConnectionMaps{}),
                 nfs_);
  });
  start_if_loaded(kFuseCollector, [&] {
    return store(FuseCollector::start(sched_ ? sched_->threads() : nullptr), fuse_);
  });
}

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
    auto trainers =
        discovery_->find_trainers(frame.time, clients_.without_borrowed(watched), invocations_);
    frame.node.lost_events += discovery_->lost_events();
    if (!trainers) stop_on_error(kDiscoveryCollector, discovery_, Failure(trainers.error()));
    if (trainers && scope_ == Scope::selected_and_discovered) roots.merge(*trainers);
  }
  clients_.add_roots(frame.time, watched, invocations_, roots);
  std::erase_if(roots, [&](Pid pid) { return watched.contains(pid); });
  if (sched_) sched_->release(clients_.unwanted());
  if (sched_) stop_on_error(kSchedCollector, sched_, sched_->watch(roots));
}

void Sampler::add_job_context(Frame& frame) {
  processes_.collect(discovery_ ? discovery_->gpu_holders() : std::set<Pid>(), invocations_, frame);
  mounts_.collect(frame);
  if (frame.threads.empty()) return;
  name_cpu_rivals(cgroups_, settings_.directories, frame.node.cpu_rivals);
  const std::string stat = read_or_empty(settings_.directories.proc + "/stat");
  frame.node.cpu_busy = parse_cpu_busy(stat, monotonic_now());
  if (status_of(kCgroupCollector).state == CollectorState::active) {
    read_limits(cgroups_, processes_.cgroups(), frame.node);
  }
}

// A process that has gone must not leave its number to a stranger.
std::map<DeviceId, Pid> Sampler::live_fuse_daemons() {
  if (!sched_) return {};
  auto daemons = sched_->fuse_daemons().value_or(std::map<DeviceId, Pid>());
  std::erase_if(daemons, [&](const auto& entry) {
    if (!read_or_empty(settings_.directories.of_process(entry.second, "comm")).empty())
      return false;
    sched_->forget_daemon(entry.first);
    return true;
  });
  return daemons;
}

void Sampler::add_network(bool has_new_jobs, Frame& frame) {
  start_module_collectors({}, {});
  if (net_)
    stop_on_error(kNetCollector, net_, net_->collect(live_fuse_daemons(), has_new_jobs, frame));
  const bool following = net_ && net_->is_following();
  if (nfs_) stop_on_error(kNfsCollector, nfs_, nfs_->collect(frame.time, following, frame.node));
  if (fuse_) stop_on_error(kFuseCollector, fuse_, fuse_->collect(frame.time, frame.node));
  frame.node.remote.probes = prober_.read();
}

void Sampler::add_devices(Frame& frame) {
  if (block_) stop_on_error(kBlockCollector, block_, block_->collect(frame.time, frame.node));
  if (cuda_) stop_on_error(kCudaCollector, cuda_, cuda_->collect(frame));
  if (gpu_) {
    gpu_->collect(frame);
    status_of(kGpuCollector) = status_after(kGpuCollector, gpu_->state());
  }
  if (rdma_) {
    rdma_->collect(frame);
    CollectorStatus& status = status_of(kRdmaCollector) =
        status_after(kRdmaCollector, rdma_->state());
    if (const auto answers = rdma_->check_answers(frame.time); !answers) {
      status.reason = answers.error().what;
      status.remedy = answers.error().remedy;
      if (frame.node.rdma.empty()) status.state = CollectorState::failed;
    }
  }
}

Frame Sampler::sample() {
  Frame frame;
  if (cuda_is_for_clients_) suit_cuda_to_clients();
  frame.time = monotonic_now();
  watch_new_jobs(frame);
  frame.time = monotonic_now();  // finding jobs can take a while
  frame.unix_time = unix_now();
  const bool has_new_jobs = sched_ && sched_->is_adopting();
  if (sched_) stop_on_error(kSchedCollector, sched_, sched_->collect(frame));
  clients_.follow(frame);
  add_network(has_new_jobs, frame);
  add_devices(frame);
  add_job_context(frame);
  frame.collectors = statuses_;
  return frame;
}

void Sampler::reconfigure(const Settings& settings) {
  const auto dropped = selector_.select_cgroups(settings.selection.cgroups, processes_.watched());
  clients_.disown(dropped);
  if (discovery_ && !dropped.empty()) discovery_->start_over();
  prober_.allow(settings.probe);
}

void Sampler::trace_io(bool on) {
  if (sched_) stop_on_error(kSchedCollector, sched_, sched_->trace_io(on));
  if (block_) stop_on_error(kBlockCollector, block_, block_->count_submitters(on));
}

void Sampler::trace_cuda(std::set<Pid> trainers) {
  if (cuda_is_for_clients_)
    std::erase_if(trainers,
                  [&](Pid pid) { return !clients_.any_for(pid, &ClientTerms::wants_cuda); });
  if (cuda_) cuda_->probe(trainers);
}

std::vector<std::function<RdmaPorts()>> Sampler::rdma_peepholes() const {
  if (!rdma_) return {};
  return rdma_->peepholes();
}

Nanos Sampler::news_due() const { return rdma_ ? rdma_->news_due() : FastSampler::kNever; }

int Sampler::filling_descriptor() const { return sched_ ? sched_->filling_descriptor() : -1; }

void Sampler::drain() {
  if (sched_) sched_->drain();
}

}  // namespace whystall
