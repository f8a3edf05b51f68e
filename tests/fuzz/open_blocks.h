// Blocks without their checksums and compression, which no mutation would get past.
#pragma once

#include <cstring>

#include "fuzz/harness.h"
#include "store/block.h"

namespace whystall::fuzz {

// Its kind, its time and its content.
inline std::string opened(const Block& block) {
  std::string part(1 + sizeof(block.time), static_cast<char>(block.kind));
  std::memcpy(&part[1], &block.time, sizeof(block.time));
  return part + block.content().value();
}

// The stream of the opened blocks in the input. One that is a stream already stays as it is, so
// that the checks of the container are fuzzed too.
inline std::string stream_from(std::string_view input) {
  std::string stream = signature();
  if (input.starts_with(stream.substr(0, 4))) return std::string(input);
  for (const std::string_view part : parts_of(input)) {
    Nanos time = 0;
    if (part.size() <= sizeof(time)) continue;
    std::memcpy(&time, &part[1], sizeof(time));
    stream +=
        Block::pack(static_cast<BlockKind>(part[0]), part.substr(1 + sizeof(time)), time).bytes;
  }
  return stream;
}

}  // namespace whystall::fuzz
