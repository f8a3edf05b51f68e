#pragma once

#include <compare>
#include <cstdint>
#include <string_view>
#include <vector>

namespace whystall {

// Which line each instruction of a code object comes from.
class LineTable {
 public:
  LineTable() = default;
  // Takes co_lnotab for 3.9 and co_linetable for later versions. Any bytes are safe.
  LineTable(int minor_version, std::string_view encoded, std::int32_t first_line);

  // The offset is in bytes, and negative in a frame that has not started. 0 if it has no line.
  std::uint32_t line_at(std::int32_t offset) const;

  std::size_t bytes_used() const { return runs_.size() * sizeof(Run); }
  auto operator<=>(const LineTable&) const = default;

 private:
  // It begins where the one before it ends.
  struct Run {
    std::int32_t end = 0;
    std::uint32_t line = 0;

    auto operator<=>(const Run&) const = default;
  };

  void add_run(std::int64_t length, std::int64_t line);
  void decode_steps(std::string_view encoded, std::int64_t line);
  void decode_ranges(std::string_view encoded, std::int64_t line);
  void decode_locations(std::string_view encoded, std::int64_t line);

  std::vector<Run> runs_;
};

}  // namespace whystall
