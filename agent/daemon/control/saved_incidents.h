#pragma once

#include "base/background.h"
#include "frame/owner.h"
#include "store/messages.h"

namespace whystall {

// Reads the agent's incidents for those who may not open its files. A disk can hang, so each read
// has a thread, and only a few may be under way.
class SavedIncidents {
 public:
  using Answer = Shared<std::optional<Result<std::vector<SharedBlock>>>>;

  // The answer is a list, or the blocks of one file. Those still have to pass an owner's filter.
  Result<Answer> read(const std::string& state_directory, IncidentRequest request,
                      std::optional<Owner> owner, std::function<void()> when_done);

 private:
  std::vector<Detached<>> reads_;
};

}  // namespace whystall
