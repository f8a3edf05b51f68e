// A stand-in for libcuda. Work is queued on streams and takes time, but moves no data. As with the
// real one, a sync spins, and a copy of pageable memory holds up its call.
#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "device.h"

namespace {

using stand_in::device;
using stand_in::now;
using Stream = std::uintptr_t;

constexpr double kLinkEfficiency = 0.85;
constexpr double kStagedBytesPerNanosecond = 6;

struct Queues {
  std::map<Stream, std::int64_t> free_at;
  std::map<const char*, std::size_t> pinned;
  void (*in_next_sync)() = nullptr;
};
thread_local Queues queues;

int spin_until(std::int64_t time) {
  while (now() < time) {
  }
  return 0;
}

stand_in::Kernel queue(Stream stream, std::int64_t length) {
  const std::int64_t start = std::max(now(), queues.free_at[stream]);
  return {start, queues.free_at[stream] = start + length};
}

int copy(const void* host, std::size_t bytes, Stream stream, bool waits) {
  const bool is_pinned = queues.pinned.contains(static_cast<const char*>(host));
  constexpr std::array kLane{0.0, 0.25, 0.5, 0.985, 1.969, 3.938};
  double rate = kLane.at(device().generation) * device().width * kLinkEfficiency;
  if (!is_pinned) rate = std::min(rate, kStagedBytesPerNanosecond);
  const auto done = queue(stream, std::llround(static_cast<double>(bytes) / rate)).end;
  return waits || !is_pinned ? spin_until(done) : 0;
}

}  // namespace

extern "C" {

int cuInit(unsigned) { return 0; }
int cuDeviceGet(int* gpu, int ordinal) { return *gpu = ordinal; }
int cuCtxSetCurrent(void*) { return 0; }
int cuModuleLoadData(void**, const void*) { return 0; }
int cuModuleGetFunction(void**, void*, const char*) { return 0; }
int cuMemAlloc_v2(std::uint64_t*, std::size_t) { return 0; }

int cuDevicePrimaryCtxRetain(void**, int) {
  device().pid = static_cast<std::uint32_t>(::getpid());
  return 0;
}

int cuStreamCreate(Stream* stream, unsigned) {
  *stream = 0x1000 + queues.free_at.size();
  queues.free_at[*stream] = 0;
  return 0;
}

int cuMemAllocHost_v2(char** host, std::size_t bytes) {
  *host = new char;
  queues.pinned[*host] = bytes;
  return 0;
}

// The one kernel runs for as many nanoseconds as its argument says.
int cuLaunchKernel(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                   Stream stream, void** arguments, void**) {
  auto& kernels = device().kernels;
  kernels[device().kernel_count % kernels.size()] =
      queue(stream, *static_cast<std::int64_t*>(arguments[0]));
  ++device().kernel_count;
  return 0;
}

int cuMemcpyHtoDAsync_v2(std::uint64_t, const void* host, std::size_t bytes, Stream stream) {
  device().bytes_received += bytes;
  return copy(host, bytes, stream, false);
}

int cuMemcpyHtoD_v2(std::uint64_t, const void* host, std::size_t bytes) {
  device().bytes_received += bytes;
  return copy(host, bytes, 0, true);
}

int cuMemcpyDtoHAsync_v2(void* host, std::uint64_t, std::size_t bytes, Stream stream) {
  return copy(host, bytes, stream, false);
}

// Not the real driver's. It stands for whatever can happen within a call, such as a signal.
void runInNextSync(void (*function)()) { queues.in_next_sync = function; }

int cuStreamSynchronize(Stream stream) {
  if (queues.in_next_sync) std::exchange(queues.in_next_sync, nullptr)();
  return spin_until(queues.free_at[stream]);
}

int cuCtxSynchronize() {
  for (const auto& [stream, time] : queues.free_at) spin_until(time);
  return 0;
}

// In place of libcufile's, which blocks until the data is there.
std::int64_t cuFileRead(void*, void*, std::size_t bytes, std::int64_t, std::int64_t) {
  ::usleep(20'000);
  return static_cast<std::int64_t>(bytes);
}
}
