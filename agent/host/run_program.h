// Asks a program that the operator has named, with no shell.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/time.h"

namespace whystall {

struct ProgramRun {
  std::vector<std::string> command;
  std::string input;  // no more than a socket's buffer holds
  Nanos patience = 0;
  std::size_t largest_output = 0;
};

// Hands over each line of its output. Past a limit the program and its children are killed. One
// that hangs in the kernel still holds up the caller, so that no second one is started.
Result<> run_program(ProgramRun run, const std::function<void(std::string_view)>& take_line);

}  // namespace whystall
