#include "collect/gpu/nvml.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <limits>

#include <fmt/core.h>

#include "base/text.h"

namespace whystall {
namespace {

// Each GPU takes several threads, so the driver's count is not trusted without a bound.
constexpr std::uint32_t kMostGpus = 64;
// The second is tried if the driver says that the first is too small.
constexpr std::array<std::uint32_t, 2> kRoomForProcesses{64, 4096};
// A driver has been known to lengthen its records unannounced, which must not overrun the heap.
constexpr std::size_t kSpareForLongerRecords = 2;
// The driver keeps about a hundred.
constexpr std::size_t kRoomForSamples = 256;

enum NvmlStatus { kNvmlOk = 0, kNvmlTooSmall = 7, kNvmlNoDriver = 9, kNvmlNoFunction = 13 };
enum NvmlField : std::uint32_t { kCpuLinkCount = 170, kPcieSentBytes = 197 };
enum NvmlValueType { kNvmlDouble = 0, kNvmlUnsignedInt = 1, kNvmlSignedInt = 5 };
constexpr int kGpuUtilisationSamples = 1;

// The layouts of nvml.h.
union NvmlValue {
  double real;
  std::uint32_t narrow;
  std::uint64_t wide;

  std::uint64_t as(int type) const {
    if (type == kNvmlDouble) return static_cast<std::uint64_t>(real >= 0 && real < 1e19 ? real : 0);
    return type == kNvmlUnsignedInt || type == kNvmlSignedInt ? narrow : wide;
  }
};
struct RawSample {
  std::uint64_t microseconds;
  NvmlValue value;
};
struct RawField {
  std::uint32_t id, scope;
  std::int64_t timestamp, latency;
  int type, status;
  NvmlValue value;
};
struct RawProcess {
  std::uint32_t pid;
  std::uint64_t memory;
  std::uint32_t gpu_instance, compute_instance;
};
static_assert(sizeof(RawSample) == 16 && sizeof(RawField) == 40 && sizeof(RawProcess) == 24);

}  // namespace

template <typename... Arguments>
int Nvml::call(const char* function, Arguments... arguments) const {
  void* address = ::dlsym(library_, function);
  return address ? reinterpret_cast<int (*)(Arguments...)>(address)(arguments...) : kNvmlNoFunction;
}

template <typename... Arguments>
int Nvml::ask(const char* function, GpuIndex gpu, Arguments... arguments) const {
  void* device = nullptr;
  const int status = call("nvmlDeviceGetHandleByIndex_v2", gpu, &device);
  return status != kNvmlOk ? status : call(function, device, arguments...);
}

template <typename Value>
std::optional<Value> Nvml::get(const char* function, GpuIndex gpu) const {
  Value value{};
  return ask(function, gpu, &value) == kNvmlOk ? std::optional(value) : std::nullopt;
}

Result<Nvml> Nvml::open() {
  Nvml nvml;
  nvml.library_ = ::dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_NODELETE);
  if (!nvml.library_) {
    return fail(ErrorKind::unsupported, "NVIDIA's driver library, libnvidia-ml.so.1, is not here",
                "on a node with GPUs, mount it into the container or add its folder to "
                "LD_LIBRARY_PATH");
  }
  int status = nvml.call("nvmlInit_v2");
  if (status == kNvmlOk) status = nvml.call("nvmlDeviceGetCount_v2", &nvml.gpu_count_);
  if (status == kNvmlNoDriver || (status == kNvmlOk && nvml.gpu_count_ == 0)) {
    return fail(ErrorKind::unsupported, "NVML finds no driver or no GPU", "see nvidia-smi");
  }
  if (status != kNvmlOk) {
    return fail(ErrorKind::failed, fmt::format("NVML does not start: its error is {}", status),
                "see what nvidia-smi says");
  }
  nvml.gpu_count_ = std::min(nvml.gpu_count_, kMostGpus);
  return nvml;
}

std::string Nvml::text(const char* function, GpuIndex gpu) const {
  char buffer[96]{};
  const int status = ask(function, gpu, &buffer[0], std::uint32_t{sizeof(buffer)});
  return status == kNvmlOk ? name_in(buffer) : "";
}

std::string Nvml::uuid(GpuIndex gpu) const { return text("nvmlDeviceGetUUID", gpu); }
std::string Nvml::model(GpuIndex gpu) const { return text("nvmlDeviceGetName", gpu); }

std::optional<Nvml::Holdings> Nvml::holdings(const std::string& function, GpuIndex gpu) const {
  for (const std::uint32_t room : kRoomForProcesses) {
    std::vector<RawProcess> raw(room * kSpareForLongerRecords);
    std::uint32_t count = room;
    // The records of _v2 have never changed. Those of _v3 were longer from 535.43 to 535.86.
    int status = ask((function + "_v2").c_str(), gpu, &count, raw.data());
    if (status == kNvmlNoFunction)
      status = ask((function + "_v3").c_str(), gpu, &count, raw.data());
    if (status == kNvmlTooSmall) continue;
    if (status != kNvmlOk || count > room) break;
    Holdings found;
    for (std::uint32_t i = 0; i < count; ++i) {
      const bool is_known = raw[i].memory != std::numeric_limits<std::uint64_t>::max();
      found[raw[i].pid] += is_known ? raw[i].memory : 0;
    }
    return found;
  }
  return std::nullopt;
}

std::optional<Nvml::Holdings> Nvml::processes(GpuIndex gpu) const {
  auto found = holdings("nvmlDeviceGetComputeRunningProcesses", gpu);
  if (!found) return std::nullopt;
  // A client of MPS may be in both lists, and holds its memory only once.
  found->merge(holdings("nvmlDeviceGetMPSComputeRunningProcesses", gpu).value_or(Holdings()));
  return found;
}

std::vector<NvmlSample> Nvml::samples_after(GpuIndex gpu, std::uint64_t microseconds) const {
  std::vector<RawSample> raw(kRoomForSamples);
  auto count = static_cast<std::uint32_t>(raw.size());
  int type = 0;
  if (ask("nvmlDeviceGetSamples", gpu, kGpuUtilisationSamples, microseconds, &type, &count,
          raw.data()) != kNvmlOk) {
    return {};
  }
  std::vector<NvmlSample> samples;
  for (std::size_t i = 0; i < count && i < raw.size(); ++i) {
    const std::uint64_t percent = raw[i].value.as(type);
    if (raw[i].microseconds > microseconds && percent <= 100)
      samples.push_back({raw[i].microseconds, static_cast<double>(percent) / 100});
  }
  std::ranges::sort(samples, {}, &NvmlSample::microseconds);
  return samples;
}

std::optional<double> Nvml::busy_now(GpuIndex gpu) const {
  const auto percents = get<std::array<std::uint32_t, 2>>("nvmlDeviceGetUtilizationRates", gpu);
  if (!percents || (*percents)[0] > 100) return std::nullopt;
  return (*percents)[0] / 100.0;
}

PcieLink Nvml::link(GpuIndex gpu) const {
  return {get<std::uint32_t>("nvmlDeviceGetCurrPcieLinkGeneration", gpu).value_or(0),
          get<std::uint32_t>("nvmlDeviceGetCurrPcieLinkWidth", gpu).value_or(0)};
}

PcieLink Nvml::best_link(GpuIndex gpu) const {
  return {get<std::uint32_t>("nvmlDeviceGetMaxPcieLinkGeneration", gpu).value_or(0),
          get<std::uint32_t>("nvmlDeviceGetMaxPcieLinkWidth", gpu).value_or(0)};
}

std::optional<std::uint64_t> Nvml::field(GpuIndex gpu, std::uint32_t id) const {
  RawField raw{.id = id};
  if (ask("nvmlDeviceGetFieldValues", gpu, 1, &raw) != kNvmlOk || raw.status != kNvmlOk)
    return std::nullopt;
  return raw.value.as(raw.type);
}

bool Nvml::has_link_to_cpu(GpuIndex gpu) const { return field(gpu, kCpuLinkCount).value_or(0) > 0; }

std::optional<std::uint64_t> Nvml::pcie_bytes(GpuIndex gpu, std::size_t direction) const {
  return field(gpu, kPcieSentBytes + static_cast<std::uint32_t>(direction));
}

std::optional<double> Nvml::pcie_rate(GpuIndex gpu, std::size_t direction) const {
  std::uint32_t kilobytes = 0;
  if (ask("nvmlDeviceGetPcieThroughput", gpu, static_cast<int>(direction), &kilobytes) != kNvmlOk)
    return std::nullopt;
  return kilobytes * 1024.0;
}

std::optional<std::uint32_t> Nvml::pcie_replays(GpuIndex gpu) const {
  return get<std::uint32_t>("nvmlDeviceGetPcieReplayCounter", gpu);
}

std::optional<std::uint64_t> Nvml::throttle_reasons(GpuIndex gpu) const {
  const auto reasons = get<std::uint64_t>("nvmlDeviceGetCurrentClocksEventReasons", gpu);
  return reasons ? reasons : get<std::uint64_t>("nvmlDeviceGetCurrentClocksThrottleReasons", gpu);
}

}  // namespace whystall
