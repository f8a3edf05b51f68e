#include "frame/gpu.h"

#include <span>

#include "frame/arithmetic.h"

namespace whystall {
namespace {

std::uint64_t count_calls(std::span<const Calls> kinds) {
  std::uint64_t total = 0;
  for (const Calls& calls : kinds) total += calls.count;
  return total;
}

}  // namespace

std::uint64_t CudaCounters::copy_calls() const { return count_calls(copies); }
std::uint64_t CudaCounters::collective_calls() const { return count_calls(collectives); }

CudaCounters& CudaCounters::operator+=(const CudaCounters& more) {
  fields::add(*this, more);
  return *this;
}

}  // namespace whystall
