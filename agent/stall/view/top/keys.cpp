#include "stall/view/top/keys.h"

#include <algorithm>
#include <map>

#include "base/maps.h"

namespace whystall {

std::vector<Keystroke> decode_keys(std::string_view typed) {
  static const std::map<std::string_view, Keystroke> kSequences{
      {"A", kKeyUp},      {"B", kKeyDown},    {"C", kKeyRight},    {"D", kKeyLeft}, {"H", kKeyHome},
      {"1~", kKeyHome},   {"7~", kKeyHome},   {"F", kKeyEnd},      {"4~", kKeyEnd}, {"8~", kKeyEnd},
      {"Z", kKeyBackTab}, {"5~", kKeyPageUp}, {"6~", kKeyPageDown}};
  std::vector<Keystroke> keys;
  while (!typed.empty()) {
    if (typed.starts_with("\033[") || typed.starts_with("\033O")) {
      typed.remove_prefix(2);
      const std::size_t last = std::min(typed.find_first_not_of("0123456789;"), typed.size());
      const std::string_view sequence = typed.substr(0, last + 1);
      if (const Keystroke* key = find_in(kSequences, sequence)) keys.push_back(*key);
      typed.remove_prefix(sequence.size());
      continue;
    }
    const auto byte = static_cast<unsigned char>(typed.front());
    keys.push_back(byte == '\r'   ? kKeyEnter
                   : byte == '\b' ? kKeyBackspace
                                  : static_cast<Keystroke>(byte));
    typed.remove_prefix(1);
  }
  return keys;
}

}  // namespace whystall
