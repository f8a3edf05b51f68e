// What scripts/fuzz runs. The unit tests run the same harnesses on their seeds.
#pragma once

#include <array>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

namespace whystall::fuzz {

struct Harness {
  std::string_view name;
  // Returns whether the parser took the input, and aborts if a property does not hold.
  bool (*run)(std::string_view input);
  // Sound inputs to start from.
  std::vector<std::string> (*seeds)();
};

extern const Harness kCgroupName, kControl, kGnmi, kPathReport, kRecording;
inline constexpr std::array kHarnesses{&kRecording, &kControl, &kPathReport, &kGnmi, &kCgroupName};

inline void require(bool holds, const char* property) {
  if (holds) return;
  std::fprintf(stderr, "this does not hold: %s\n", property);
  std::abort();
}

inline void require_plain(std::string_view shown) {
  for (const unsigned char letter : shown)
    require(letter >= ' ' || letter == '\n', "no control character is shown");
}

// An input of several parts has this between them. Unlike lengths, it survives the insertion or the
// removal of bytes.
inline constexpr std::string_view kBetweenParts = "\xf5PART";

inline std::vector<std::string_view> parts_of(std::string_view input) {
  std::vector<std::string_view> parts;
  for (std::size_t end = 0; end != std::string_view::npos;) {
    end = input.find(kBetweenParts);
    parts.push_back(input.substr(0, end));
    if (end != std::string_view::npos) input.remove_prefix(end + kBetweenParts.size());
  }
  return parts;
}

}  // namespace whystall::fuzz
