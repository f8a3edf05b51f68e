#pragma once

#include <set>

#include "collect/collector.h"
#include "collect/cuda/trainer_watch.h"

namespace whystall {

// Runs bpf/cuda.bpf.c through uprobes in the trainers.
class CudaCollector final : public Collector {
 public:
  explicit CudaCollector(std::shared_ptr<const ProbeKit> kit) : kit_(std::move(kit)) {}

  Result<> collect(Frame& frame) override;

  // Probes these processes, and no others. If they are too many, users and their jobs take turns.
  void probe(const std::set<Pid>& trainers, const std::map<Pid, Claimant>& claimants);

 private:
  void start_watching(Pid pid, UserId user);

  std::shared_ptr<const ProbeKit> kit_;
  std::set<Pid> trainers_;
  std::map<Pid, TrainerWatch> watches_;
  // A thread that is stuck, or is still removing its probes, keeps its row.
  std::array<std::weak_ptr<const ProbedProcess>, WS_CUDA_PROCESSES> rows_;
};

}  // namespace whystall
