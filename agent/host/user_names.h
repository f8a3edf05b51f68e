#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/background.h"
#include "base/shares.h"

namespace whystall {

// A directory server can take any time to answer, so one name at a time is looked up on the side.
class UserNames {
 public:
  // Empty for a user who has none, and until the answer has come.
  std::optional<std::string> name_of(UserId user);

 private:
  struct Answer {
    UserId user = 0;
    std::optional<std::string> name;
    Nanos time = 0;
  };

  void take_answer(Nanos deadline);

  std::map<UserId, Answer> answers_;
  std::optional<Detached<Answer>> asking_;
};

}  // namespace whystall
