#pragma once

#include <set>

#include "base/background.h"
#include "collect/collector.h"
#include "collect/cuda/process_probes.h"

namespace whystall {

// Runs bpf/cuda.bpf.c through uprobes in the trainers. Finding a process's libraries can hang, and
// removing probes is slow, so each process has a background thread for both (ProcessProbes). Calls
// made just after a library is loaded are missed.
class CudaCollector final : public Collector {
 public:
  ~CudaCollector() override;

  Result<> collect(Frame& frame) override;

  // Probes these processes, and no others. Each has a thread, which also does the slow detaching.
  void probe(const std::set<Pid>& trainers);

 private:
  friend StartedCollector start_cuda(CollectorSetup& setup);
  struct Programs;
  CudaCollector(std::unique_ptr<Programs> programs, std::shared_ptr<const ProbeKit> kit);

  std::unique_ptr<Programs> programs_;
  std::shared_ptr<const ProbeKit> kit_;
  std::map<Pid, Polled<CudaProbes>> processes_;
};

}  // namespace whystall
