// The few functions of NVIDIA's management library that we use. It comes with the driver, so it is
// loaded at run time. Any call may fail, be missing from an older driver, or never return.
#pragma once

#include <optional>
#include <vector>

#include "base/result.h"
#include "frame/gpu.h"

namespace whystall {

struct NvmlSample {
  std::uint64_t microseconds = 0;  // on a clock that differs between drivers
  double busy = 0;
};

class Nvml {
 public:
  using Holdings = std::map<Pid, std::uint64_t>;  // the GPU memory of each process

  // The library stays loaded, since a thread may be stuck in it.
  static Result<Nvml> open();

  std::uint32_t gpu_count() const { return gpu_count_; }

  std::string uuid(GpuIndex gpu) const;
  std::string model(GpuIndex gpu) const;
  std::optional<Holdings> processes(GpuIndex gpu) const;  // with the clients of MPS

  // From the driver's own buffer, oldest first.
  std::vector<NvmlSample> samples_after(GpuIndex gpu, std::uint64_t microseconds) const;
  std::optional<double> busy_now(GpuIndex gpu) const;

  PcieLink link(GpuIndex gpu) const;
  PcieLink best_link(GpuIndex gpu) const;
  bool has_link_to_cpu(GpuIndex gpu) const;  // as on Grace, where copies do not go by PCIe

  // `direction` is an index into kDirections. The rate takes 20 ms to measure.
  std::optional<std::uint64_t> pcie_bytes(GpuIndex gpu, std::size_t direction) const;
  std::optional<double> pcie_rate(GpuIndex gpu, std::size_t direction) const;
  std::optional<std::uint32_t> pcie_replays(GpuIndex gpu) const;

  std::optional<std::uint64_t> throttle_reasons(GpuIndex gpu) const;

 private:
  template <typename... Arguments>
  int call(const char* function, Arguments... arguments) const;
  template <typename... Arguments>
  int ask(const char* function, GpuIndex gpu, Arguments... arguments) const;
  template <typename Value>
  std::optional<Value> get(const char* function, GpuIndex gpu) const;
  std::string text(const char* function, GpuIndex gpu) const;
  std::optional<Holdings> holdings(const std::string& function, GpuIndex gpu) const;
  std::optional<std::uint64_t> field(GpuIndex gpu, std::uint32_t id) const;

  void* library_ = nullptr;
  std::uint32_t gpu_count_ = 0;
};

}  // namespace whystall
