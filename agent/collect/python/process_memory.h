#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/result.h"
#include "frame/ids.h"

namespace whystall {

using RemoteAddress = std::uint64_t;

// Another process's memory, which cannot be written through this. Any call may block for ever.
class ProcessMemory {
 public:
  static Result<ProcessMemory> open(Pid pid);

  // Whether all of it could be read.
  bool read(RemoteAddress address, void* into, std::size_t size) const;
  std::optional<std::string> bytes(RemoteAddress address, std::size_t size) const;

  // Zero if it cannot be read.
  template <typename Value = std::uint64_t>
  Value at(RemoteAddress address) const {
    Value value{};
    return read(address, &value, sizeof(value)) ? value : Value{};
  }

 private:
  explicit ProcessMemory(Pid pid) : pid_(pid) {}

  Pid pid_;
};

}  // namespace whystall
