// The functions that are probed, and the files that hold them.
#pragma once

#include <string_view>

#include "whystall/cuda.h"

namespace whystall {

struct CudaFunction {
  std::string_view name;
  ws_cuda_call call;
  int detail = 0;

  bool is_in_driver() const { return call <= WS_CUDA_OTHER_SYNC && !name.starts_with("cuda"); }
};

// Null for any other symbol. A variant for per-thread streams (_ptsz, _ptds) counts as the plain
// one.
const CudaFunction* find_cuda_function(std::string_view symbol);

// By its file name, which may have a version or a wheel's hash in it.
bool is_cuda_library(std::string_view name);
bool is_cuda_driver(std::string_view name);

}  // namespace whystall
