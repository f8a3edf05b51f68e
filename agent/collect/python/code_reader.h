// Reads the names and the line numbers of a code object, and nothing else of it.
#pragma once

#include <span>

#include "collect/python/line_table.h"
#include "collect/python/process_memory.h"
#include "config/settings.h"
#include "whystall/python.h"

namespace whystall {

struct PythonCode {
  Function function;
  LineTable lines;

  auto operator<=>(const PythonCode&) const = default;
};

// Empty if the object that BPF saw there has been freed since, or is not sound.
std::optional<PythonCode> read_python_code(const ProcessMemory& memory,
                                           const ws_interpreter& interpreter, RemoteAddress address,
                                           std::uint32_t fingerprint,
                                           std::span<const PhaseSetting> phases);

// The function as it is recorded: with a short path, and the phase that the config gives it.
Function describe_function(std::string_view path, std::string_view name, bool is_generator,
                           std::span<const PhaseSetting> phases);

}  // namespace whystall
