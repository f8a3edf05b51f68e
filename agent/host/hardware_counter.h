#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/descriptor.h"

namespace whystall {

// Turns the readings of a counter that can wrap or be reset into a total that only grows. The total
// goes on over a wrap of 32 bits, and stands still over a reset.
class Unwrapper {
 public:
  std::uint64_t total_after(std::uint64_t reading);

 private:
  std::optional<std::uint64_t> last_;
  std::optional<std::uint64_t> before_fall_;
  std::uint64_t last_rise_ = 0;
  std::uint64_t total_ = 0;
};

// A counter in a file of its own.
class CounterFile {
 public:
  // A counter of fewer than 64 `bits` sticks at its maximum. `unit` is what one step stands for.
  CounterFile(std::string path, int bits, std::uint64_t unit)
      : path_(std::move(path)), bits_(bits), unit_(unit) {}

  // Each read may be a command to the firmware, so one that fails is tried ever less often.
  void read();
  void close() { file_ = {}; }

  // Absent if it cannot be read, or is saturated.
  std::optional<std::uint64_t> total() const;
  bool is_saturated() const { return saturated_; }
  const std::string& path() const { return path_; }

 private:
  std::optional<std::uint64_t> read_once();

  std::string path_;
  int bits_;
  std::uint64_t unit_;
  Descriptor file_;
  Unwrapper unwrapper_;
  std::optional<std::uint64_t> total_;
  bool saturated_ = false;
  int failures_ = 0;
  int skips_left_ = 0;
};

}  // namespace whystall
