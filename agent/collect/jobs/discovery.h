#pragma once

#include <memory>
#include <set>

#include "base/time.h"
#include "collect/collector.h"
#include "host/invocation.h"

namespace whystall {

// Runs bpf/discovery.bpf.c: finds trainers with no selector.
class Discovery final : public Collector {
 public:
  ~Discovery() override;

  // Only adds the lost events. The sampler asks for trainers before the other collectors are read.
  Result<> collect(Frame& frame) override;

  // The trainers behind whatever is new and not yet watched.
  Result<std::set<Pid>> find_trainers(Nanos now, const std::set<Pid>& watched,
                                      InvocationReader& invocations);
  // The next search also brings up the trainers that it has brought up before.
  void start_over();

  const std::set<Pid>& gpu_holders() const { return gpu_holders_; }

 private:
  friend StartedCollector start_discovery(CollectorSetup& setup);
  struct Programs;
  explicit Discovery(std::unique_ptr<Programs> programs);

  Result<> scan_if_due(Nanos now);

  std::unique_ptr<Programs> programs_;
  Hooks hooks_;
  bool scanned_names_ = false;
  Nanos next_gpu_scan_ = 0;
  std::set<Pid> gpu_holders_;
};

}  // namespace whystall
