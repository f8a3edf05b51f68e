#pragma once

#include <string>
#include <vector>

#include "base/descriptor.h"
#include "base/result.h"
#include "frame/ids.h"

namespace whystall {

// A command that is held before its exec, so that it can be watched from its first instruction.
// Its standard output goes to our standard error, since ours carries the report.
class Child {
 public:
  static Result<Child> prepare(const std::vector<std::string>& command);

  Pid pid() const { return pid_; }
  int exit_descriptor() const { return process_.get(); }  // readable once it has exited

  // Lets the command run. If this is never called, the child exits when we do.
  Result<> release();

  // Returns its exit status, as a shell gives it.
  int wait() const;

 private:
  std::string name_;
  Pid pid_ = 0;
  Descriptor process_;
  Descriptor link_;
};

}  // namespace whystall
