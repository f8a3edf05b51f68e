#include "collect/cuda/cuda_collector.h"

#include "base/maps.h"
#include "collect/bpf/maps.h"
#include "collect/sched/sched_collector.h"
#include "host/prerequisites.h"

#include "cuda.skel.h"

namespace whystall {
namespace {

// Half of the rows, so that one user's stuck threads cannot hold those that the others need.
constexpr std::size_t kMostTrainers = WS_CUDA_PROCESSES / 2;

}  // namespace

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
  auto loaded = load_skeleton<cuda_bpf>([&](cuda_bpf& opened) {
    share_map(threads, opened.maps.threads);
    for (bpf_program* program : programs_of(opened.obj)) attacher->prepare(program);
  });
  if (!loaded) return Failure(loaded.error());
  const std::shared_ptr<const cuda_bpf> bpf = std::move(*loaded);
  return std::make_unique<CudaCollector>(
      std::make_shared<ProbeKit>(ProbeKit{.directories = setup.settings.directories,
                                          .attacher = *attacher,
                                          .times_calls = setup.settings.time_cuda_calls,
                                          .object = bpf,
                                          .on_entry = bpf->progs.enter_call,
                                          .at_call_site = bpf->progs.pass_call_site,
                                          .callers = bpf->maps.callers,
                                          .processes = bpf->bss->processes,
                                          .lost_events = &bpf->bss->lost_events}));
}

void CudaCollector::probe(const std::set<Pid>& trainers, const std::map<Pid, Claimant>& claimants) {
  trainers_ = trainers;
  std::vector<Pid> queue(trainers.begin(), trainers.end());
  std::ranges::stable_partition(queue, [&](Pid pid) { return watches_.contains(pid); });
  std::vector<Claim> claims(queue.size());
  std::ranges::transform(queue, claims.begin(),
                         [&](Pid pid) { return Claim{value_in(claimants, pid)}; });
  const std::vector<bool> granted = grant_fairly(kMostTrainers, claims);

  std::erase_if(watches_, [&](const auto& entry) { return !trainers.contains(entry.first); });
  for (std::size_t i = 0; i < queue.size(); ++i) {
    if (!granted[i]) {
      watches_.erase(queue[i]);
    } else if (!watches_.contains(queue[i])) {
      start_watching(queue[i], claims[i].claimant.user);
    }
  }
}

void CudaCollector::start_watching(Pid pid, UserId user) {
  std::optional<std::uint8_t> row;
  std::size_t held = 0;
  for (std::size_t i = 0; i < rows_.size(); ++i) {
    const auto holder = rows_[i].lock();
    if (!holder && !row) row = static_cast<std::uint8_t>(i);
    if (holder && holder->pid == pid) return;  // or each call would meet two probes
    if (holder && holder->user == user) ++held;
  }
  if (!row || held >= kMostTrainers) return;
  const auto process = std::make_shared<const ProbedProcess>(ProbedProcess{kit_, pid, user, *row});
  process->shared() = {.pid = pid, .room_for_threads = WS_CUDA_THREADS / kMostTrainers};
  rows_[*row] = process;
  watches_.try_emplace(pid, process);
}

Result<> CudaCollector::collect(Frame& frame) {
  frame.node.lost_events += *kit_->lost_events;
  for (const Pid pid : trainers_) {
    const TrainerWatch* watch = find_in(watches_, pid);
    frame.node.gpu.probes[pid] =
        watch ? watch->probes(frame.time)
              : CudaProbes{.obstacle = "it is over its share of the trainers that can be probed"};
  }
  std::set<Pid> present;
  std::map<Tid, Nanos> ended;
  for (const ThreadSample& thread : frame.threads) {
    present.insert(thread.pid);
    if (thread.exited) ended[thread.tid] = thread.exited;
  }
  const std::size_t most_threads = WS_CUDA_THREADS / std::max<std::size_t>(watches_.size(), 1);
  auto outcome =
      prune_map<__u32, ws_cuda_thread>(kit_->callers, [&](Tid tid, const ws_cuda_thread& raw) {
        if (raw.pid == 0) return true;  // the kernel is still filling it in
        TrainerWatch* watch = find_in(watches_, raw.pid);
        if (!watch || !present.contains(raw.pid)) return false;
        if (watch->threads_in_tick() >= most_threads) return false;
        // A thread can be cancelled within a call.
        const Nanos* exited = find_in(ended, tid);
        frame.node.gpu.calls[tid] = watch->counters_of(tid, raw, exited ? *exited : frame.time);
        return exited == nullptr;
      });
  for (auto& [pid, watch] : watches_) watch.end_tick(most_threads);
  return outcome;
}

}  // namespace whystall
