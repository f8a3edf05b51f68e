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

// Holds the records from the ring buffer until the tick.
class RawStacks {
 public:
  void add(std::string_view record);
  std::vector<RawStack> take();
  std::map<Tid, std::vector<Pass>> take_passes() { return std::exchange(passes_, {}); }

  // How many found no room, since the start.
  std::uint64_t lost() const { return lost_; }

 private:
  std::vector<RawStack> stacks_;
  std::map<Tid, std::vector<Pass>> passes_;
  std::size_t bytes_ = 0;
  std::uint64_t lost_ = 0;
};

// By the serial of their interpreter.
std::map<std::uint32_t, std::set<CodeKey>> unknown_code_in(const std::vector<RawStack>& raw,
                                                           CodeCache& cache);

// Fills in the functions, calls and samples. It leaves out a stack with code that is not known.
void name_stacks(const std::vector<RawStack>& raw, CodeCache& cache, Stacks& stacks);

}  // namespace whystall
