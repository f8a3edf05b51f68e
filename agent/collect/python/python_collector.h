// Steers bpf/python/sampling.h, and turns its pointers into names.
//
// After each tick, aim() looks for interpreters in the processes that the tick showed, and tells
// BPF of them. Its stacks arrive through sched's ring buffer. In the next tick, collect() reads the
// code objects among them that are new, and names the stacks.
#pragma once

#include <memory>
#include <set>

#include "collect/collector.h"
#include "collect/python/pace.h"

namespace whystall {

class PythonCollector final : public Collector {
 public:
  ~PythonCollector() override;

  Result<> collect(Frame& frame) override;
  Status status() const override { return {.complete = reads_all_jobs_}; }

  // Threads that the wishes do not name are sampled now and then, and outsiders not at all. It
  // takes effect at once.
  void aim(const StackWishes& wishes, SamplingPace pace, const std::map<Pid, Claimant>& claimants);

 private:
  friend StartedCollector start_python(CollectorSetup& setup);
  struct State;
  explicit PythonCollector(std::unique_ptr<State> state);

  void follow_processes(const Frame& frame);
  void renew_followed(const std::vector<Tid>& wished, const std::map<Pid, Claimant>& claimants);
  void name_samples(Stacks& stacks);
  void run_errands();
  void publish_interpreters();

  std::unique_ptr<State> state_;
  Result<> reads_all_jobs_;
};

}  // namespace whystall
