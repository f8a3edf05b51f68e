// The code behind a loss. Its text comes from jobs: views must clean it.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fields.h"

namespace whystall {

struct CodeLine {
  std::string function;
  std::string file;
  std::uint32_t line = 0;
  bool is_users = false;  // and no installed library's

  auto operator<=>(const CodeLine&) const = default;
};
FIELDS(CodeLine, 4, Stored<&T::function>, Stored<&T::file>, Stored<&T::line>, Stored<&T::is_users>)

using CodeStack = std::vector<CodeLine>;  // the innermost first

struct LostStack {
  CodeStack stack;
  std::string_view doing;  // what native code or the kernel did below it
  double seconds = 0;
};

// A function at its costliest line, with the nearest of the user's own above it.
struct CodeShare {
  CodeLine at;
  std::optional<CodeLine> from;
  std::string_view doing;
  double share = 0;  // of the loss
};

// "PIL/ImageFile.py:412 load". The user's own files go by their names alone.
std::string describe(const CodeLine& line);
// The same, with ", from train.py:31 __getitem__".
std::string describe(const CodeShare& code);
// The innermost line, and the nearest of the user's own.
CodeShare ends_of(const CodeStack& stack);

}  // namespace whystall
