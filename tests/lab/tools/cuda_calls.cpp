// Waits, and then makes a known set of calls. A test links it against the real CUDA runtime and
// NCCL, where with no driver each call fails, and is a call all the same.
#include <unistd.h>

#include <cstddef>
#include <thread>

extern "C" {
int cudaMemcpy(void*, const void*, std::size_t, int);
int cudaMemcpyAsync(void*, const void*, std::size_t, int, void*);
int cudaMemcpyAsync_ptsz(void*, const void*, std::size_t, int, void*);
int cudaStreamSynchronize(void*);
int cudaDeviceSynchronize();
int ncclAllReduce(const void*, void*, std::size_t, int, int, void*, void*);
int ncclAllGather(const void*, void*, std::size_t, int, void*, void*);
int ncclReduceScatter(const void*, void*, std::size_t, int, int, void*, void*);
int ncclBroadcast(const void*, void*, std::size_t, int, int, void*, void*);
int ncclBcast(void*, std::size_t, int, int, void*, void*);
int ncclSend(const void*, std::size_t, int, int, void*, void*);
int ncclRecv(void*, std::size_t, int, int, void*, void*);
}

namespace {

enum Kind { kToDevice = 1, kToHost, kOnDevice, kInferred };
enum Type { kInt8 = 0, kInt64 = 4, kFloat32 = 7, kBfloat16 = 9 };

void make_calls() {
  for (int round = 0; round < 500; ++round) {
    ::usleep(1000);  // so that the rounds outlast the setting of probes at their call sites
    cudaMemcpyAsync(nullptr, nullptr, std::size_t{5} << 30, kToDevice, nullptr);
    cudaStreamSynchronize(nullptr);
    cudaMemcpyAsync_ptsz(nullptr, nullptr, 7, kToDevice, nullptr);
    cudaMemcpy(nullptr, nullptr, 11, kToHost);
    cudaMemcpy(nullptr, nullptr, 13, kOnDevice);
    cudaMemcpy(nullptr, nullptr, 17, kInferred);
    cudaDeviceSynchronize();
    ncclAllReduce(nullptr, nullptr, 1000, kFloat32, 0, nullptr, nullptr);
    ncclAllGather(nullptr, nullptr, 100, kBfloat16, nullptr, nullptr);
    ncclReduceScatter(nullptr, nullptr, 10, kInt64, 0, nullptr, nullptr);
    ncclBcast(nullptr, 3, kInt8, 0, nullptr, nullptr);
    ncclBroadcast(nullptr, nullptr, 3, kFloat32, 0, nullptr, nullptr);
    ncclSend(nullptr, 5, kFloat32, 0, nullptr, nullptr);
    ncclRecv(nullptr, 6, kFloat32, 0, nullptr, nullptr);
  }
}

}  // namespace

int main() {
  ::sleep(2);
  const std::jthread other(make_calls);
  make_calls();
}
