#pragma once

#include <set>

#include "base/background.h"
#include "collect/cuda/process_probes.h"
#include "config/settings.h"
#include "frame/frame.h"

namespace whystall {

// Runs bpf/cuda.bpf.c in the processes that it is told to.
class CudaCollector {
 public:
  // `threads` is the scheduler's map of watched threads.
  static Result<std::unique_ptr<CudaCollector>> start(const KernelTypes& kernel,
                                                      const Settings& settings,
                                                      const bpf_map* threads);
  ~CudaCollector();

  // Probes these processes, and no others. Each has a thread, which also does the slow detaching.
  void probe(const std::set<Pid>& trainers);

  // Call it once the frame has its threads.
  Result<> collect(Frame& frame);

 private:
  struct Programs;
  CudaCollector(std::unique_ptr<Programs> programs, std::shared_ptr<const ProbeKit> kit);

  std::unique_ptr<Programs> programs_;
  std::shared_ptr<const ProbeKit> kit_;
  std::map<Pid, Polled<CudaProbes>> processes_;
};

}  // namespace whystall
