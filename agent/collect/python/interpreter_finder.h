// Finds the CPython interpreter in a process, by the symbols that even a stripped one exports.
#pragma once

#include <map>
#include <tuple>

#include "base/background.h"
#include "base/descriptor.h"
#include "collect/python/layouts.h"
#include "host/directories.h"
#include "host/mappings.h"

namespace whystall {

// What a process's files say. A forked child has the same.
struct PythonRuntime {
  RemoteAddress state = 0;  // _PyRuntime
  RemoteAddress code_type = 0;
  int minor_version = 0;
};

struct InterpreterSearch {
  enum class Outcome { not_python, hidden, starting, unreadable, found };

  Outcome outcome = Outcome::not_python;
  std::string obstacle;
  PythonRuntime runtime;
  ws_interpreter interpreter{};  // without its serial, exec count and trainer
};

// Copies share what they have learnt of files, and may be used on different threads.
class InterpreterFinder {
 public:
  explicit InterpreterFinder(HostDirectories directories) : directories_(std::move(directories)) {}

  // It may block for ever. `inherited` is tried first, which saves reading the process's maps.
  InterpreterSearch search(Pid pid, const std::optional<PythonRuntime>& inherited) const;

 private:
  using Symbols = std::map<std::string_view, RemoteAddress>;
  // With the size and the time of the last change, since inodes are reused.
  using FileVersion = std::tuple<dev_t, ino_t, off_t, time_t, long>;

  // Counted from the file's origin.
  Symbols symbols_in(const Descriptor& file) const;
  Result<Symbols> symbols_of_program(Pid pid, const std::vector<MappedFile>& files) const;
  Result<> add_symbols_of_library(Pid pid, const std::vector<MappedFile>& files,
                                  Symbols& symbols) const;

  HostDirectories directories_;
  Shared<std::map<FileVersion, Symbols>> files_;
};

}  // namespace whystall
