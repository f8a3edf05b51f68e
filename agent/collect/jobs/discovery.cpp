#include "collect/jobs/discovery.h"

#include <algorithm>
#include <array>

#include "base/maps.h"
#include "collect/bpf/maps.h"
#include "whystall/discovery.h"

#include "base/text.h"
#include "discovery.skel.h"

namespace whystall {
namespace {

// The scan visits every open file on the node, so it is spaced out by what it costs: to a
// thousandth of a core at most.
constexpr Nanos kShortestGpuScanInterval = 3 * kSecond;
constexpr Nanos kGpuScanRestFactor = 1000;

// These hold a GPU and train nothing. The kernel cuts names to 15 characters.
constexpr std::array<std::string_view, 8> kGpuServices{
    "nv-hostengine",   "dcgm-exporter",   "nvidia-smi", "nvidia-persiste",
    "nvidia-cuda-mps", "nv-fabricmanage", "Xorg",       "whystall"};

bool computes_on_gpu(const ws_candidate& candidate) {
  return (candidate.clues & WS_CLUE_GPU) != 0 &&
         std::ranges::find(kGpuServices, name_in(candidate.name)) == kGpuServices.end();
}

}  // namespace

struct Discovery::Programs {
  Skeleton<discovery_bpf> bpf;
  Iterator names;
  Iterator gpu_files;
};

StartedCollector start_discovery(CollectorSetup& setup) {
  if (auto usable = setup.check_task_tracing(); !usable) return Failure(usable.error());
  auto bpf = load_skeleton<discovery_bpf>([](discovery_bpf&) {});
  if (!bpf) return Failure(bpf.error());
  auto names = Iterator::attach((*bpf)->progs.scan_names);
  if (!names) return Failure(names.error());
  auto gpu_files = Iterator::attach((*bpf)->progs.scan_gpu_files);
  if (!gpu_files) return Failure(gpu_files.error());
  std::unique_ptr<Discovery> discovery(new Discovery(std::make_unique<Discovery::Programs>(
      std::move(*bpf), std::move(*names), std::move(*gpu_files))));
  return discovery->hooks_.set_attached(true).map([&] { return std::move(discovery); });
}

Discovery::Discovery(std::unique_ptr<Programs> programs)
    : programs_(std::move(programs)), hooks_({programs_->bpf->progs.check_rename}) {}

Discovery::~Discovery() = default;

Result<> Discovery::collect(Frame& frame) {
  frame.node.lost_events += programs_->bpf->bss->lost_events;
  return {};
}

void Discovery::start_over() {
  scanned_names_ = false;
  next_gpu_scan_ = 0;
}

Result<> Discovery::scan_if_due(Nanos now) {
  // Names are scanned once. After that, the rename hook sees every new one.
  if (!std::exchange(scanned_names_, true)) {
    if (auto scan = programs_->names.run(); !scan) return Failure(scan.error());
  }
  if (now < next_gpu_scan_) return {};
  const Nanos started = thread_cpu_time();
  if (auto scan = programs_->gpu_files.run(); !scan) return Failure(scan.error());
  next_gpu_scan_ =
      now + std::max(kShortestGpuScanInterval, (thread_cpu_time() - started) * kGpuScanRestFactor);
  gpu_holders_.clear();
  return {};
}

Result<std::set<Pid>> Discovery::find_trainers(Nanos now, const std::set<Pid>& watched,
                                               InvocationReader& invocations) {
  if (auto scanned = scan_if_due(now); !scanned) return Failure(scanned.error());

  const __u64 additions = programs_->bpf->bss->entries_added;
  std::set<Pid> trainers;
  if (std::exchange(additions_seen_, additions) == additions) return trainers;

  std::map<Pid, ws_candidate> workers;
  const auto outcome = read_map<__u32, ws_candidate>(
      programs_->bpf->maps.candidates, AfterReading::remove,
      [&](Pid pid, const ws_candidate& candidate) {
        if (computes_on_gpu(candidate)) gpu_holders_.insert(pid);
        if (watched.contains(pid)) return;
        if ((candidate.clues & WS_CLUE_WORKER) != 0) {
          if (candidate.parent_pid && !watched.contains(candidate.parent_pid)) {
            workers[pid] = candidate;
          }
        } else if ((candidate.clues & WS_CLUE_LOADER_THREAD) != 0 || computes_on_gpu(candidate)) {
          trainers.insert(pid);
        }
      });
  if (!outcome) return Failure(outcome.error());
  std::ranges::fill(programs_->bpf->bss->candidates_by_user, 0);

  std::vector<Pid> parents;
  parents.reserve(workers.size());
  for (const auto& [pid, worker] : workers) parents.push_back(worker.parent_pid);
  const auto facts = invocations.read(parents);
  for (const auto& [pid, worker] : workers) {
    const bool by_server = value_in(facts, worker.parent_pid).launch == Launch::forkserver;
    trainers.insert(by_server && worker.grandparent_pid ? worker.grandparent_pid
                                                        : worker.parent_pid);
  }
  return trainers;
}

}  // namespace whystall
