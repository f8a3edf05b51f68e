// Turns the stacks that BPF sends, which are addresses, into those of a frame, which are names.
#pragma once

#include <map>
#include <set>
#include <utility>
#include <vector>

#include "collect/python/code_cache.h"

namespace whystall {

struct RawStack {
  ws_stack_head head{};
  std::vector<ws_python_frame> frames;  // the outermost first

  bool has(ws_stack_flag flag) const { return (head.flags & flag) != 0; }
};

// Holds the records from the ring buffer until the tick. The jobs' shares bound their number.
class RawStacks {
 public:
  void add(std::string_view record);
  std::vector<RawStack> take() { return std::exchange(stacks_, {}); }
  std::map<Tid, std::vector<Pass>> take_passes() { return std::exchange(passes_, {}); }

 private:
  std::vector<RawStack> stacks_;
  std::map<Tid, std::vector<Pass>> passes_;
};

// By the serial of their interpreter.
std::map<std::uint32_t, std::set<CodeKey>> unknown_code_in(const std::vector<RawStack>& raw,
                                                           CodeCache& cache);

// Fills in the functions, calls and samples. It leaves out a stack with code that is not known.
void name_stacks(const std::vector<RawStack>& raw, CodeCache& cache, Stacks& stacks);

}  // namespace whystall
