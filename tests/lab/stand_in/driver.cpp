// A stand-in for libcuda. Work is queued on streams and takes time, but moves no data. As with the
// real one, a sync spins, and a copy of pageable memory holds up its call.
#include <pthread.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <thread>
#include <utility>

#include "device.h"

namespace {

using stand_in::device;
using stand_in::now;
using Stream = std::uintptr_t;
using Event = std::int64_t*;  // when its stream reaches it

constexpr int kNotFound = 500;
constexpr int kNotReady = 600;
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

void note_activity(stand_in::Kernel kernel) {
  device().kernels[device().kernel_count % device().kernels.size()] = kernel;
  ++device().kernel_count;
}

int copy(const void* host, std::size_t bytes, Stream stream, bool waits) {
  static const bool is_activity = stand_in::has_quirk("copies_are_activity");
  const bool is_pinned = queues.pinned.contains(static_cast<const char*>(host));
  constexpr std::array kLane{0.0, 0.25, 0.5, 0.985, 1.969, 3.938};
  const double link = kLane.at(device().generation) * device().width * kLinkEfficiency;
  const auto time_at = [&](double rate) { return std::llround(static_cast<double>(bytes) / rate); };
  const double rate = is_pinned ? link : std::min(link, kStagedBytesPerNanosecond);
  const auto done = queue(stream, time_at(rate)).end;
  if (is_activity) note_activity({done - time_at(link), done});
  return waits || !is_pinned ? spin_until(done) : 0;
}

void hidden_function() {}

}  // namespace

extern "C" {

int cuInit(unsigned) {
  // The lab's file is no device, so discovery takes no notice of it.
  if (const char* folder = std::getenv("STAND_IN_GPU"))
    ::open((std::string(folder) + "/nvidia-uvm").c_str(), O_RDONLY | O_CLOEXEC);
  return 0;
}

int cuDriverGetVersion(int* version) {
  *version = 13000;
  return 0;
}

int cuGetErrorName(int, const char** name) {
  *name = "CUDA_ERROR_UNKNOWN";
  return 0;
}

int cuDeviceGetUuid(char* uuid, int gpu) {
  std::memset(uuid, 0x5a, 15);
  uuid[15] = static_cast<char>(gpu);
  return 0;
}

int cuDeviceGet(int* gpu, int ordinal) { return *gpu = ordinal; }
int cuCtxSetCurrent(void*) { return 0; }
int cuModuleLoadData(void**, const void*) { return 0; }
int cuModuleGetFunction(void**, void*, const char*) { return 0; }
int cuMemAlloc_v2(std::uint64_t*, std::size_t) { return 0; }

int cuDevicePrimaryCtxRetain(void**, int) {
  device().pids[device().context_count++ % device().pids.size()] = ::getpid();
  std::thread handler([] {
    while (true) ::pause();
  });
  ::pthread_setname_np(handler.native_handle(), "cuda-EvtHandlr");
  handler.detach();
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
  note_activity(queue(stream, *static_cast<std::int64_t*>(arguments[0])));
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

int cuGetProcAddress(const char* name, void** function, int, std::uint64_t) {
  if (std::strcmp(name, "cuMemcpyHtoDAsync") != 0) return kNotFound;
  *function = stand_in::has_quirk("hidden_functions")
                  ? reinterpret_cast<void*>(&hidden_function)
                  : reinterpret_cast<void*>(&cuMemcpyHtoDAsync_v2);
  return 0;
}

int cuEventCreate(Event* event, unsigned) {
  *event = new std::int64_t();
  return 0;
}

int cuEventRecord(Event event, Stream stream) {
  *event = queue(stream, 0).end;
  return 0;
}

int cuEventQuery(Event event) { return now() < *event ? kNotReady : 0; }
int cuEventSynchronize(Event event) { return spin_until(*event); }

int cuEventElapsedTime(float* milliseconds, Event start, Event end) {
  *milliseconds = static_cast<float>(*end - *start) / 1e6F;
  return now() < std::max(*start, *end) ? kNotReady : 0;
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
