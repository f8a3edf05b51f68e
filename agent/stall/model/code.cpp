#include "stall/model/code.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"

namespace whystall {

std::string describe(const CodeLine& line) {
  return fmt::format("{}:{} {}", line.is_users ? last_component(line.file) : line.file, line.line,
                     line.function);
}

std::string describe(const CodeShare& code) {
  return describe(code.at) + (code.from ? ", from " + describe(*code.from) : "");
}

CodeShare ends_of(const CodeStack& stack) {
  const auto own = std::ranges::find_if(stack, &CodeLine::is_users);
  const bool is_above = own != stack.end() && own != stack.begin();
  return {stack.at(0), is_above ? std::optional(*own) : std::nullopt};
}

}  // namespace whystall
