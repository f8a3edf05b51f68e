#pragma once

#include <map>
#include <vector>

#include "base/background.h"
#include "collect/cuda/probe_kit.h"
#include "frame/gpu.h"

namespace whystall {

// The calls that will never return, by when they began.
using LeftCalls = std::map<Tid, std::uint64_t>;

// One trainer's probes, as the sampling thread sees them. Reading a process's files and memory can
// hang, and removing probes is slow, so each trainer has a background thread for all of that.
class TrainerWatch {
 public:
  explicit TrainerWatch(std::shared_ptr<const ProbedProcess> process);

  CudaProbes probes(Nanos now) const;

  // Its totals, with the call in progress.
  CudaCounters counters_of(Tid tid, const ws_cuda_thread& raw, Nanos now);

  // Ends a tick. The threads that counters_of() was not asked about in it are forgotten.
  void end_tick(std::size_t most_threads);

  std::size_t threads_in_tick() const { return times_.size(); }

 private:
  using Times = std::array<Nanos, WS_CUDA_TIMES>;
  struct Findings {
    CudaProbes probes;
    Nanos found_at = 0;
    std::vector<Tid> callers;
    LeftCalls left_calls;
    Nanos in_untimed_call_at = 0;
  };

  std::shared_ptr<const ProbedProcess> process_;
  Shared<Findings> findings_;
  std::map<Tid, Times> times_;
  std::map<Tid, Times> earlier_times_;
  Background thread_;
};

}  // namespace whystall
