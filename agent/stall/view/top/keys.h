#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace whystall {

// A character as it was typed, or one of these.
enum Keystroke : int {
  kKeyEnter = '\n',
  kKeyTab = '\t',
  kKeyEscape = 0x1b,
  kKeyBackspace = 0x7f,
  kKeyUp = 0x100,
  kKeyDown,
  kKeyRight,
  kKeyLeft,
  kKeyHome,
  kKeyEnd,
  kKeyPageUp,
  kKeyPageDown,
  kKeyBackTab,
};

// Sequences that name no key of ours are dropped whole.
std::vector<Keystroke> decode_keys(std::string_view typed);

}  // namespace whystall
