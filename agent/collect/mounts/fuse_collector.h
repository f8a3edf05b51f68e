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

  std::unique_ptr<Programs> programs_;
  Hooks hooks_;
  IdleEntries<FuseKey> idle_{60 * kSecond};
};

}  // namespace whystall
