#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "frame/ids.h"

namespace gpu_check {

using Path = std::filesystem::path;
using Command = std::vector<std::string>;

// A program in a process group of its own, all of which ends with this object or with us. It runs
// in the folder of `stem`, and writes STEM.out and STEM.err.
class Process {
 public:
  Process(Command command, Path stem);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  whystall::Pid pid() const { return static_cast<whystall::Pid>(pid_); }
  bool has_ended() const;
  std::string output() const;
  std::string errors() const;
  // The last thing that it complained of, or else how it ended.
  std::string complaint() const;

 private:
  Path stem_;
  pid_t pid_ = 0;
};

}  // namespace gpu_check
