// Where each version of CPython keeps what we read, in a 64-bit build with a GIL.
#pragma once

#include "collect/python/process_memory.h"
#include "whystall/python.h"

namespace whystall {

// Offsets in bytes.
struct PythonLayout {
  std::uint64_t runtime_main_interpreter = 0;
  std::uint64_t runtime_gil = 0;      // up to 3.11, the lock itself
  std::uint64_t interpreter_gil = 0;  // from 3.12, a pointer to it
  std::uint64_t interpreter_first_thread = 0;
  std::uint64_t interpreter_collecting = 0;
  ws_python_layout objects{};
};

// From 3.13 most of it comes from the table at the start of the process's _PyRuntime.
Result<PythonLayout> layout_of(int minor_version, const ProcessMemory& memory,
                               RemoteAddress runtime);

Failure unknown_layout(int minor_version);

}  // namespace whystall
