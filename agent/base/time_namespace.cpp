#include "base/time_namespace.h"

#include "base/files.h"
#include "base/text.h"

namespace whystall {

ClockOffsets parse_clock_offsets(std::string_view text) {
  ClockOffsets offsets;
  for (const std::string_view line : split(text, "\n")) {
    const auto words = split(line, " ");
    if (words.size() != 3) continue;
    const Nanos offset = parse_number<Nanos>(words[1]).value_or(0) * kSecond +
                         parse_number<Nanos>(words[2]).value_or(0);
    if (words[0] == "monotonic") offsets.monotonic = offset;
    if (words[0] == "boottime") offsets.boot = offset;
  }
  return offsets;
}

// They cannot change once a process is in the namespace.
const ClockOffsets& own_clock_offsets() {
  static const ClockOffsets offsets =
      parse_clock_offsets(read_or_empty("/proc/self/timens_offsets"));
  return offsets;
}

Nanos monotonic_now() { return time_on(CLOCK_MONOTONIC) - own_clock_offsets().monotonic; }

}  // namespace whystall
