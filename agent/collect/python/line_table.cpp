#include "collect/python/line_table.h"

#include <algorithm>

namespace whystall {
namespace {

std::int64_t unsigned_byte(char byte) { return static_cast<std::uint8_t>(byte); }
std::int64_t signed_byte(char byte) { return (unsigned_byte(byte) ^ 0x80) - 0x80; }

std::uint32_t line_or_none(std::int64_t line) {
  return line > 0 && line <= INT32_MAX ? static_cast<std::uint32_t>(line) : 0;
}

// Six bits to a byte, the lowest first, with 0x40 on all but the last. The lowest bit is the sign.
std::int64_t signed_varint(std::string_view bytes) {
  constexpr std::size_t kLongest = 6;
  std::int64_t value = 0;
  for (std::size_t i = 0; i < std::min(bytes.size(), kLongest); ++i) {
    value |= (unsigned_byte(bytes[i]) & 0x3f) << (6 * i);
    if ((unsigned_byte(bytes[i]) & 0x40) == 0) break;
  }
  return (value & 1) != 0 ? -(value >> 1) : value >> 1;
}

}  // namespace

LineTable::LineTable(int minor_version, std::string_view encoded, std::int32_t first_line)
    : runs_{{0, line_or_none(first_line)}} {
  if (minor_version <= 9) {
    decode_steps(encoded, first_line);
  } else if (minor_version == 10) {
    decode_ranges(encoded, first_line);
  } else {
    decode_locations(encoded, first_line);
  }
  runs_.shrink_to_fit();
}

std::uint32_t LineTable::line_at(std::int32_t offset) const {
  const auto run = std::ranges::upper_bound(runs_, offset, {}, &Run::end);
  return run == runs_.end() ? 0 : run->line;
}

void LineTable::add_run(std::int64_t length, std::int64_t line) {
  if (length == 0) return;
  const Run run{
      static_cast<std::int32_t>(std::min<std::int64_t>(runs_.back().end + length, INT32_MAX)),
      line_or_none(line)};
  if (run.line == runs_.back().line) runs_.pop_back();
  runs_.push_back(run);
}

// Each pair is a length, and how the line changes after it. The last line holds to the end.
void LineTable::decode_steps(std::string_view encoded, std::int64_t line) {
  for (; encoded.size() >= 2; encoded.remove_prefix(2)) {
    add_run(unsigned_byte(encoded[0]), line);
    line += signed_byte(encoded[1]);
  }
  add_run(INT32_MAX, line);
}

// Each pair is a length, and how the line changes before it.
void LineTable::decode_ranges(std::string_view encoded, std::int64_t line) {
  constexpr std::int64_t kNoLine = -128;
  for (; encoded.size() >= 2; encoded.remove_prefix(2)) {
    const std::int64_t change = signed_byte(encoded[1]);
    if (change != kNoLine) line += change;
    add_run(unsigned_byte(encoded[0]), change == kNoLine ? 0 : line);
  }
}

// Only an entry's first byte has its top bit set. It holds a form, and a length in units of two
// bytes. The bytes after it give columns, and in two of the forms the change of line before those.
void LineTable::decode_locations(std::string_view encoded, std::int64_t line) {
  constexpr std::int64_t kSameLineForm = 10;  // as are those below; the next two add 1 and 2
  constexpr std::int64_t kFirstVarintForm = 13;
  constexpr std::int64_t kNoLineForm = 15;
  for (; !encoded.empty(); encoded.remove_prefix(1)) {
    const std::int64_t first = unsigned_byte(encoded[0]);
    if (first < 0x80) continue;
    const std::int64_t form = first >> 3 & 0xf;
    if (form < kFirstVarintForm) {
      line += std::max<std::int64_t>(form - kSameLineForm, 0);
    } else if (form != kNoLineForm) {
      line += signed_varint(encoded.substr(1));
    }
    add_run(2 * ((first & 7) + 1), form == kNoLineForm ? 0 : line);
  }
}

}  // namespace whystall
