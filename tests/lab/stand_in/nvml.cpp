// A stand-in for NVML with two GPUs, the second unused. It is as coarse as the real one. A function
// fails for the first GPU while a file fail.NAME is in the folder, and hangs while hang.NAME is.
#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <vector>

#include "device.h"

namespace {

using stand_in::device;
using stand_in::has_quirk;
using stand_in::now;
using Gpu = std::uintptr_t;  // its index

constexpr std::int64_t kPeriod = 166'666'667;
constexpr int kNotSupported = 3;
constexpr int kNotFound = 6;
constexpr int kTooSmall = 7;
constexpr int kNoFunction = 13;
constexpr std::uint32_t kMpsServer = 4'200'000;  // above any PID

bool is_broken(const char* function, Gpu gpu = 0) {
  const auto has = [&](const char* fault) {
    return gpu == 0 && ::access((stand_in::folder() + fault + function).c_str(), F_OK) == 0;
  };
  while (has("/hang.")) ::usleep(50'000);
  return has("/fail.");
}

template <typename Value>
int answer(const char* function, Gpu gpu, Value* into, Value value) {
  if (is_broken(function, gpu)) return kNotSupported;
  *into = value;
  return 0;
}

unsigned percent_busy(Gpu gpu, std::int64_t period) {
  std::int64_t busy = 0;
  for (const stand_in::Kernel& kernel : device().kernels) {
    busy += std::max<std::int64_t>(
        std::min(kernel.end, (period + 1) * kPeriod) - std::max(kernel.start, period * kPeriod), 0);
  }
  if (has_quirk("half_activity")) busy /= 2;
  return gpu == 0 ? static_cast<unsigned>(100 * busy / kPeriod) : 0;
}

struct Sample {
  std::uint64_t microseconds, value;
};
// nvmlProcessInfo_t of driver 535.54. Every other layout lacks the last member.
struct Process {
  std::uint32_t pid;
  std::uint64_t memory;
  std::uint32_t gpu_instance = ~0U, compute_instance = ~0U;
  std::uint64_t protected_memory = 0;
};
struct Field {
  std::uint32_t id, scope;
  std::int64_t timestamp, latency;
  int type, status;
  std::uint64_t value;
};

// Those that have a context and still run, and those in the file `others` with their memory.
std::vector<Process> clients() {
  std::vector<Process> found;
  const std::uint32_t offset = has_quirk("foreign_pids") ? kMpsServer : 0;
  for (const pid_t pid : device().pids) {
    if (pid != 0 && (::kill(pid, 0) == 0 || errno == EPERM))
      found.push_back({static_cast<std::uint32_t>(pid) + offset, 1 << 30});
  }
  std::ifstream others(stand_in::folder() + "/others");
  for (Process other{}; others >> other.pid >> other.memory;) found.push_back(other);
  return found;
}

std::vector<Process> compute_processes() {
  if (!has_quirk("mps")) return clients();
  auto found = has_quirk("mps_in_both_lists") ? clients() : std::vector<Process>();
  found.push_back({kMpsServer, 30 << 20});
  return found;
}

std::vector<Process> mps_processes() {
  return has_quirk("mps") ? clients() : std::vector<Process>();
}

int list(const std::string& function, Gpu gpu, std::vector<Process> found, unsigned* count,
         char* records) {
  const bool is_v3 = function.ends_with("_v3");
  if (!is_v3 && has_quirk("only_v3")) return kNoFunction;
  if (is_broken(function.c_str(), gpu)) return kNotSupported;
  if (gpu != 0) found.clear();
  const unsigned room = *count;
  *count = static_cast<unsigned>(found.size());
  if (*count > room) return kTooSmall;
  const std::size_t length =
      is_v3 && has_quirk("early_535") ? sizeof(Process) : offsetof(Process, protected_memory);
  for (std::size_t i = 0; i < found.size(); ++i)
    std::memcpy(records + i * length, &found[i], length);
  return 0;
}

}  // namespace

extern "C" {

int nvmlInit_v2() { return is_broken(__func__) ? 9 : 0; }
int nvmlDeviceGetCount_v2(unsigned* count) { return answer(__func__, 0, count, 2U); }

int nvmlDeviceGetHandleByIndex_v2(unsigned index, Gpu* gpu) {
  return answer<Gpu>(__func__, index, gpu, index);
}

int nvmlDeviceGetUUID(Gpu gpu, char* text, unsigned size) {
  return std::snprintf(text, size, "GPU-5a5a5a5a-5a5a-5a5a-5a5a-5a5a5a5a5a%02lx", gpu) > 0 ? 0 : 1;
}

int nvmlDeviceGetName(Gpu, char* text, unsigned size) {
  return std::snprintf(text, size, "Stand-in") > 0 ? 0 : 1;
}

int nvmlDeviceGetComputeRunningProcesses_v2(Gpu gpu, unsigned* count, char* records) {
  return list(__func__, gpu, compute_processes(), count, records);
}
int nvmlDeviceGetComputeRunningProcesses_v3(Gpu gpu, unsigned* count, char* records) {
  return list(__func__, gpu, compute_processes(), count, records);
}
int nvmlDeviceGetMPSComputeRunningProcesses_v2(Gpu gpu, unsigned* count, char* records) {
  return list(__func__, gpu, mps_processes(), count, records);
}
int nvmlDeviceGetMPSComputeRunningProcesses_v3(Gpu gpu, unsigned* count, char* records) {
  return list(__func__, gpu, mps_processes(), count, records);
}

int nvmlDeviceGetSamples(Gpu gpu, int, std::uint64_t after, int* type, unsigned* count,
                         Sample* samples) {
  if (is_broken(__func__, gpu)) return kNotSupported;
  static const std::int64_t wall_offset = now(CLOCK_REALTIME) - now();
  const std::int64_t current = now() / kPeriod;
  const std::int64_t lag = has_quirk("late_samples") ? 3 : 0;
  *type = 1;
  *count = 0;
  for (std::int64_t period = current - 30; period < current; ++period) {
    const auto stamp = static_cast<std::uint64_t>(((period + 1) * kPeriod + wall_offset) / 1000);
    if (stamp > after) samples[(*count)++] = {stamp, percent_busy(gpu, period - lag)};
  }
  return *count > 0 ? 0 : kNotFound;
}

int nvmlDeviceGetUtilizationRates(Gpu gpu, unsigned* percents) {
  return answer(__func__, gpu, percents, percent_busy(gpu, now() / kPeriod - 1));
}

int nvmlDeviceGetFieldValues(Gpu gpu, int, Field* field) {
  field->type = 3;
  field->status = field->id == 197 || field->id == 198 ? 0 : kNotSupported;
  return answer<std::uint64_t>(__func__, gpu, &field->value,
                               gpu == 0 && field->id == 198 ? device().bytes_received.load() : 0);
}

int nvmlDeviceGetPcieThroughput(Gpu gpu, int counter, unsigned* kilobytes) {
  ::usleep(20'000);
  return answer(__func__, gpu, kilobytes, counter == 1 ? 1000U : 0U);
}

int nvmlDeviceGetCurrPcieLinkGeneration(Gpu gpu, unsigned* value) {
  return answer(__func__, gpu, value, device().generation);
}
int nvmlDeviceGetCurrPcieLinkWidth(Gpu gpu, unsigned* value) {
  return answer(__func__, gpu, value, device().width);
}
int nvmlDeviceGetMaxPcieLinkGeneration(Gpu gpu, unsigned* value) {
  return answer(__func__, gpu, value, 4U);
}
int nvmlDeviceGetMaxPcieLinkWidth(Gpu gpu, unsigned* value) {
  return answer(__func__, gpu, value, 16U);
}

// Under its older name alone. The second GPU is too hot.
int nvmlDeviceGetCurrentClocksThrottleReasons(Gpu gpu, std::uint64_t* reasons) {
  return answer<std::uint64_t>(__func__, gpu, reasons, gpu == 0 ? 0 : 0x40);
}
}
