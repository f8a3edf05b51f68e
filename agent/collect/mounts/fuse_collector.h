#pragma once

#include <memory>

#include "collect/bpf/idle_entries.h"
#include "collect/collector.h"

namespace whystall {

// Runs bpf/fuse.bpf.c.
class FuseCollector final : public Collector {
 public:
  ~FuseCollector() override;

  Result<> collect(Frame& frame) override;

 private:
  friend StartedCollector start_fuse(CollectorSetup& setup);
  struct Programs;
  explicit FuseCollector(std::unique_ptr<Programs> programs);

  // The map has a fixed size, and mounts come and go with their jobs.
  static constexpr Nanos kIdleLimit = 60 * kSecond;

  std::unique_ptr<Programs> programs_;
  Hooks hooks_;
  IdleEntries<FuseKey> idle_{kIdleLimit};
};

}  // namespace whystall
