// The few functions of libcuda that the driver loop calls, with the types and the symbols that
// cuda.h gives them. Each is looked up at the start, so a missing one is named at once.
#pragma once

#include <dlfcn.h>

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>

namespace gpu_check {

using Handle = void*;  // a context, module, function, stream or event
using DeviceAddress = unsigned long long;

inline void* find_in_driver(const char* symbol) {
  static void* const library = ::dlopen("libcuda.so.1", RTLD_NOW);
  if (!library) throw std::runtime_error("NVIDIA's driver library, libcuda.so.1, is not here");
  return ::dlsym(library, symbol);
}

template <typename... Arguments>
class Call {
 public:
  explicit Call(const char* symbol) : symbol_(symbol), address_(find_in_driver(symbol)) {
    if (!address_) throw std::runtime_error(std::string("the driver has no ") + symbol);
  }

  const void* address() const { return address_; }

  void operator()(Arguments... arguments) const {
    const int status = reinterpret_cast<int (*)(Arguments...)>(address_)(arguments...);
    if (status == 0) return;
    const char* name = nullptr;
    if (void* name_of = find_in_driver("cuGetErrorName"))
      reinterpret_cast<int (*)(int, const char**)>(name_of)(status, &name);
    throw std::runtime_error(std::string(symbol_) + " failed with " + (name ? name : "error") +
                             " (" + std::to_string(status) + ")");
  }

 private:
  const char* symbol_;
  void* address_;
};

// Where cuda.h has since moved to a later version of a call, this is the one that every driver has.
struct Driver {
  // What a runtime is handed when it asks for a function. Null if the driver does not say.
  static const void* handed_out(const char* name, int cuda_version) {
    void* function = nullptr;
    if (void* ask = find_in_driver("cuGetProcAddress"))
      reinterpret_cast<int (*)(const char*, void**, int, std::uint64_t)>(ask)(name, &function,
                                                                              cuda_version, 0);
    return function;
  }

  Call<unsigned> init{"cuInit"};
  Call<int*> version{"cuDriverGetVersion"};
  Call<int*, int> device{"cuDeviceGet"};
  Call<unsigned char*, int> uuid{"cuDeviceGetUuid"};  // 16 bytes
  Call<Handle*, int> retain_context{"cuDevicePrimaryCtxRetain"};
  Call<Handle> set_context{"cuCtxSetCurrent"};
  Call<Handle*, const void*> load_module{"cuModuleLoadData"};
  Call<Handle*, Handle, const char*> function{"cuModuleGetFunction"};
  Call<DeviceAddress*, std::size_t> allocate{"cuMemAlloc_v2"};
  Call<void**, std::size_t> allocate_pinned{"cuMemAllocHost_v2"};
  Call<DeviceAddress, const void*, std::size_t, Handle> to_device{"cuMemcpyHtoDAsync_v2"};
  Call<void*, DeviceAddress, std::size_t, Handle> to_host{"cuMemcpyDtoHAsync_v2"};
  // The function, its grid, its block, shared bytes, the stream, the arguments, and extras.
  Call<Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Handle, void**,
       void**>
      launch{"cuLaunchKernel"};
  Call<Handle> sync{"cuStreamSynchronize"};
  Call<Handle*, unsigned> create_event{"cuEventCreate"};
  Call<Handle, Handle> record{"cuEventRecord"};
  Call<Handle> await{"cuEventSynchronize"};
  Call<float*, Handle, Handle> milliseconds_between{"cuEventElapsedTime"};
};

}  // namespace gpu_check
