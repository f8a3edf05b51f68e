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

  // The trainers that were found since the last call and are not watched. A worker leads to its
  // parent, or past a fork server to its grandparent.
  Result<std::set<Pid>> find_trainers(Nanos now, const std::set<Pid>& watched,
                                      InvocationReader& invocations);
  // Makes the next search find the trainers that were found before, too.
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
  std::uint64_t additions_seen_ = 0;
  std::set<Pid> gpu_holders_;
};

}  // namespace whystall
