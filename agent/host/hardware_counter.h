#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/descriptor.h"
#include "base/time.h"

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

// When to repeat a read that fails. Each failure may be a line in the kernel's log, so the waits
// double, and they come to an end: in seconds if it has never worked, and else in minutes.
class Retries {
 public:
  void note(bool worked, Nanos now);

  bool is_failing() const { return failures_ > 0; }
  // What was last read stands through a passing failure.
  bool is_stale() const;
  bool has_given_up() const;
  // A read that fails keeps its own time, whether it is `wanted` or not.
  bool is_due(bool wanted, Nanos now) const;

 private:
  bool has_worked_ = false;
  int failures_ = 0;
  Nanos next_ = 0;
};

// A counter in a file of its own.
class CounterFile {
 public:
  // A counter of fewer than 64 `bits` sticks at its maximum. `unit` is what one step stands for.
  CounterFile(std::string path, int bits, std::uint64_t unit)
      : path_(std::move(path)), bits_(bits), unit_(unit) {}

  // Returns the rise since the last read, unless either failed or the counter was stuck.
  std::optional<std::uint64_t> read(Nanos now);
  void close() { file_ = {}; }

  // Absent if it cannot be read, or is saturated.
  std::optional<std::uint64_t> total() const;
  bool is_saturated() const { return saturated_ && !retries.is_stale(); }

  Retries retries;

 private:
  std::optional<std::uint64_t> read_once();

  std::string path_;
  int bits_;
  std::uint64_t unit_;
  Descriptor file_;
  Unwrapper unwrapper_;
  std::optional<std::uint64_t> total_;
  bool saturated_ = false;
};

}  // namespace whystall
