#pragma once

#include "collect/gpu/gpu_watch.h"
#include "frame/frame.h"

namespace whystall {

// What NVML says about each GPU.
class GpuCollector {
 public:
  GpuCollector();

  // Whether NVML has started. It is tried again now and then, since a driver may be loaded late.
  Result<> state() const;

  void collect(Frame& frame);

 private:
  void watch_if_opened();

  Shared<std::optional<Result<Nvml>>> opened_;
  std::optional<Background> opener_;
  std::vector<GpuWatch> gpus_;
};

}  // namespace whystall
