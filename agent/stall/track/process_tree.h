#pragma once

#include <map>
#include <vector>

#include "stall/track/task_table.h"

namespace whystall {

// Who started whom among the processes of jobs. A fork server is looked through: what it forks
// belongs to the process that asked.
class ProcessTree {
 public:
  explicit ProcessTree(const TaskTable& tasks);

  const std::vector<Pid>& roots() const { return roots_; }
  const std::vector<Pid>& children(Pid pid) const { return children_.at(pid); }
  Pid owner(Pid pid) const { return owners_.at(pid); }  // 0 for a root

  // The process and all below it, owners first.
  std::vector<Pid> family(Pid pid) const;

 private:
  std::vector<Pid> roots_;
  std::map<Pid, Pid> owners_;
  std::map<Pid, std::vector<Pid>> children_;
};

bool is_fork_server(const Process& process);

// A copy of its owner, or started by Python's multiprocessing.
bool runs_owners_code(const Process& process);

}  // namespace whystall
