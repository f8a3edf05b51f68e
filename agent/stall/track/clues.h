// What else a Python frame tells, besides its phase: whose loader it is, and what kind of work or
// wait. Files and functions are matched as in phase_rows.h, but every matching row counts.
#pragma once

#include "frame/stacks.h"

namespace whystall {

// They are stored by number, so a new one goes at the end.
enum class Clue : std::uint8_t {
  callback,  // a framework's hook; it counts only in the user's own files
  starts_epoch,
  hands_off,  // moves a batch between processes
  carries,    // the root of a thread that does nothing else
  queue,      // as the innermost frame, a wait for work or for a result, and not for a lock
  lock_wrapper,
  polls_lock,
  looks_up_name,
  makes_own_batch,
  iterable_dataset,
  // Libraries.
  data_loader,
  hugging_face_trainer,
  tf_data,
  ray_data,
  keras_dataset,
  torchdata,
  grain,
  dali,
};

struct Clues {
  std::uint32_t bits = 0;

  static std::uint32_t bit_of(Clue clue) { return 1U << static_cast<unsigned>(clue); }
  bool has(Clue clue) const { return (bits & bit_of(clue)) != 0; }
  void add(Clue clue) { bits |= bit_of(clue); }
  Clues operator|(Clues other) const { return {bits | other.bits}; }
  auto operator<=>(const Clues&) const = default;
};
FIELDS(Clues, 1, Stored<&T::bits>)

Clues clues_in(const Function& function);

}  // namespace whystall
