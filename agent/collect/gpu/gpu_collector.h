#pragma once

#include "collect/collector.h"
#include "collect/gpu/gpu_watch.h"

namespace whystall {

// What NVML says about each GPU.
class GpuCollector final : public Collector {
 public:
  GpuCollector();

  Result<> collect(Frame& frame) override;
  Status status() const override { return {.working = check_nvml()}; }

 private:
  // Whether NVML has started. It is tried again now and then, since a driver may be loaded late.
  Result<> check_nvml() const;
  void watch_if_opened();

  Shared<std::optional<Result<Nvml>>> opened_;
  std::optional<Background> opener_;
  std::vector<GpuWatch> gpus_;
};

}  // namespace whystall
