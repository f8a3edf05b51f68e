// Says what a Python stack is for, from the table in phase_rows.h.
//
// The outermost frame that takes or makes batches, saves or logs decides, so a collective within a
// checkpoint is checkpointing. A model may call a decoding library too, and that is compute.
// Failing those, a wait for other ranks comes before compute.
#pragma once

#include <memory>
#include <unordered_map>

#include "stall/track/clues.h"

namespace whystall {

// A function that no row knows, and which may therefore be a home-made loader.
struct UnknownFunction {
  std::size_t key = 0;       // a hash of its file and name
  bool is_iterator = false;  // a generator, or a method that a for loop or a subscript calls
};

struct KnownFunction {
  Function function;
  std::size_t key = 0;  // a hash of its file and name
  Phase phase = Phase::none;
  Clues clues;
};

// A call, which with its callers is a stack that outlives its frame.
struct CodeFrame {
  std::shared_ptr<const CodeFrame> caller;
  std::shared_ptr<const KnownFunction> known;
  std::uint32_t line = 0;
  std::uint64_t hash = 0;  // of the whole stack
  Clues clues;             // likewise
};

using SharedFrame = std::shared_ptr<const CodeFrame>;

// What analysis keeps of a stack.
struct StackMeaning {
  Phase phase = Phase::none;
  std::vector<UnknownFunction> callers;  // outside the first frame that the table knows
  std::string entry;                     // the function that its thread was started for
  SharedFrame top;                       // null if it is empty
  bool is_in_callback = false;           // and in nothing that the table knows below that

  bool has(Clue clue) const { return top && top->clues.has(clue); }
  std::uint64_t hash() const { return top ? top->hash : 0; }
  // Whether a wait here is one for a queue, a pipe or a result.
  bool ends_in_queue() const;
};

using SharedMeaning = std::shared_ptr<const StackMeaning>;

class PhaseReader {
 public:
  // One for each sample.
  std::vector<SharedMeaning> read(const Stacks& stacks);

 private:
  struct SharedStack {
    std::weak_ptr<const CodeFrame> top;
    std::weak_ptr<const StackMeaning> meaning;
  };

  std::shared_ptr<const KnownFunction> look_up(const Function& function);
  SharedFrame share(CodeFrame frame);
  SharedMeaning shared_meaning_of(const SharedFrame& top);
  void forget_unused_stacks();

  // Searching the tables is slow.
  std::unordered_map<std::size_t, std::shared_ptr<const KnownFunction>> known_;
  // By their hashes. Each thread keeps the stacks of up to a thousand places, so with a copy for
  // each, they would take more memory than the history.
  std::unordered_map<std::uint64_t, SharedStack> stacks_;
  std::size_t stacks_in_use_ = 0;  // when the others were last forgotten
};

}  // namespace whystall
