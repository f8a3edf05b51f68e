// Says what a Python stack is for, from the table in phase_rows.h.
//
// The outermost frame that takes or makes batches, saves or logs decides, so a collective within a
// checkpoint is checkpointing. A model may call a decoding library too, and that is compute.
// Failing those, a wait for other ranks comes before compute.
#pragma once

#include <memory>
#include <unordered_map>

#include "frame/stacks.h"

namespace whystall {

// A function that no row knows, and which may therefore be a home-made loader.
struct UnknownFunction {
  std::size_t key = 0;       // a hash of its file and name
  bool is_iterator = false;  // a generator, or a method that a for loop or a subscript calls
};

// What analysis keeps of a stack.
struct StackMeaning {
  Phase phase = Phase::none;
  std::vector<UnknownFunction> callers;  // outside the first frame that the table knows
  std::string entry;                     // the function that its thread was started for
};

using SharedMeaning = std::shared_ptr<const StackMeaning>;

class PhaseReader {
 public:
  // One for each sample.
  std::vector<SharedMeaning> read(const Stacks& stacks);

 private:
  Phase phase_of(const Function& function, std::size_t key);

  std::unordered_map<std::size_t, Phase> known_;  // searching the table is slow
};

}  // namespace whystall
