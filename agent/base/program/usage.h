// A program's commands and flags, from which its man page and its completions are made.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"

namespace whystall {

struct FlagUsage {
  std::vector<std::string> names;  // with their dashes; none for an argument
  std::string value;               // such as FILE; empty for a switch
  std::string help;
  std::vector<std::string> choices;

  bool takes_file() const { return value == "FILE" || value == "DIR" || value == "PATH"; }
};

struct Usage {
  std::string name;
  std::string help;
  std::string footer;
  std::vector<FlagUsage> flags;
  std::vector<Usage> commands;
};

std::string man_page(const Usage& program);
Result<std::string> completion_script(const Usage& program, std::string_view shell);

}  // namespace whystall
