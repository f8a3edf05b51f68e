#include "collect/cuda/cuda_collector.h"

#include <fcntl.h>

#include "collect/bpf/maps.h"
#include "collect/sched/sched_collector.h"
#include "host/prerequisites.h"
#include "whystall/cuda.h"

#include "cuda.skel.h"

namespace whystall {
namespace {

static_assert(kCopyDirections.size() == WS_COPY_DIRECTIONS &&
              kCollectives.size() == WS_COLLECTIVES);

// Calls are missed until a new library is found. Each look reads only the process's status.
constexpr Nanos kLookForLibrariesEvery = 100 * kMillisecond;
// Each thread holds the ProbeKit, so its use count includes those that are stuck or still
// detaching.
constexpr long kMostProbingThreads = 128;

Descriptor copy_of(const bpf_program* program) {
  return Descriptor(::fcntl(bpf_program__fd(program), F_DUPFD_CLOEXEC, 0));
}

CudaCounters to_cuda_counters(const ws_cuda_thread& raw, Nanos now) {
  std::array<Nanos, WS_CUDA_TIMES> times{};
  std::ranges::copy(raw.times, times.begin());
  if (raw.call_ns != 0 && raw.time < times.size())
    times[raw.time] += std::max<Nanos>(now - static_cast<Nanos>(raw.call_ns), 0);

  const auto to_calls = [](const ws_calls& calls) { return Calls{calls.count, calls.bytes}; };
  CudaCounters counters{.pid = raw.pid,
                        .file_reads = to_calls(raw.file_reads),
                        .syncs = raw.syncs,
                        .serial_bytes = raw.serial_bytes,
                        .staged_bytes = raw.staged_bytes,
                        .awaited_bytes = raw.awaited_bytes,
                        .copying = times[WS_TIME_COPYING] + times[WS_TIME_COPYING_DRAINED],
                        .copying_drained = times[WS_TIME_COPYING_DRAINED],
                        .syncing = times[WS_TIME_SYNCING],
                        .reading_files = times[WS_TIME_READING]};
  std::ranges::transform(raw.copies, counters.copies.begin(), to_calls);
  std::ranges::transform(raw.collectives, counters.collectives.begin(), to_calls);
  return counters;
}

}  // namespace

struct CudaCollector::Programs {
  Skeleton<cuda_bpf> bpf;
};

StartedCollector start_cuda(CollectorSetup& setup) {
  const Result<KernelTypes>& kernel = setup.kernel();
  if (!kernel) return Failure(kernel.error());
  const bpf_map* threads = watched_threads(setup.others);
  if (!threads)
    return fail(ErrorKind::unsupported, "the sched collector is not running", "start that");
  const auto permitted =
      check_privileges("probe the libraries of jobs", {kMayInspect, kMayRead, kMayOpenMapped});
  if (!permitted) return Failure(permitted.error());

  const auto attacher = UprobeAttacher::detect();
  if (!attacher) return Failure(attacher.error());
  auto bpf = load_skeleton<cuda_bpf>([&](cuda_bpf& opened) {
    share_map(threads, opened.maps.threads);
    for (bpf_program* program : programs_of(opened.obj)) attacher->prepare(program);
  });
  if (!bpf) return Failure(bpf.error());
  auto kit = std::make_shared<ProbeKit>(
      setup.settings.directories, *attacher, ReturnSafety::detect(*kernel),
      setup.settings.time_cuda_calls, copy_of((*bpf)->progs.enter_call),
      copy_of((*bpf)->progs.leave_call));
  return std::unique_ptr<CudaCollector>(new CudaCollector(
      std::make_unique<CudaCollector::Programs>(std::move(*bpf)), std::move(kit)));
}

CudaCollector::CudaCollector(std::unique_ptr<Programs> programs,
                             std::shared_ptr<const ProbeKit> kit)
    : programs_(std::move(programs)), kit_(std::move(kit)) {}

CudaCollector::~CudaCollector() = default;

void CudaCollector::probe(const std::set<Pid>& trainers) {
  std::erase_if(processes_, [&](const auto& entry) { return !trainers.contains(entry.first); });
  for (const Pid pid : trainers) {
    if (processes_.contains(pid) || kit_.use_count() > kMostProbingThreads) continue;
    processes_.try_emplace(pid, kLookForLibrariesEvery,
                           [probes = ProcessProbes(kit_, pid)]() mutable {
                             probes.refresh();
                             return probes.state();
                           });
  }
}

Result<> CudaCollector::collect(Frame& frame) {
  frame.node.lost_events += programs_->bpf->bss->lost_events;
  for (const auto& [pid, probes] : processes_) {
    frame.node.gpu.probes[pid] =
        probes.latest(frame.time)
            .value_or(CudaProbes{.obstacle = "its libraries could not be read in time"});
  }
  std::set<Pid> watched;
  std::set<Tid> ended;
  for (const ThreadSample& thread : frame.threads) {
    watched.insert(thread.pid);
    if (thread.exited) ended.insert(thread.tid);
  }
  return prune_map<__u32, ws_cuda_thread>(
      programs_->bpf->maps.callers, [&](Tid tid, const ws_cuda_thread& raw) {
        if (raw.pid == 0) return true;  // the kernel is still filling it in
        // The return of a call is not seen once its probes have gone.
        if (!watched.contains(raw.pid) || !processes_.contains(raw.pid)) return false;
        frame.node.gpu.calls[tid] = to_cuda_counters(raw, frame.time);
        return !ended.contains(tid);
      });
}

}  // namespace whystall
