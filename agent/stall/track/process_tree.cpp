#include "stall/track/process_tree.h"

#include "base/maps.h"

namespace whystall {
namespace {

// A parent is older than its child; a younger one has reused the number.
const Process* parent_of(const Process& process, const TaskTable& tasks) {
  const Process* parent = find_in(tasks.processes, process.leader.parent_pid);
  const bool is_it =
      parent && !parent->is_outsider && parent->leader.started < process.leader.started;
  return is_it ? parent : nullptr;
}

}  // namespace

bool is_fork_server(const Process& process) {
  return process.facts.launch == Launch::forkserver && !process.leader.forked;
}

bool runs_owners_code(const Process& process) {
  return process.leader.forked || process.facts.launch == Launch::spawn;
}

ProcessTree::ProcessTree(const TaskTable& tasks) {
  for (const auto& [pid, process] : tasks.processes) {
    if (process.is_outsider) continue;
    const Process* owner = parent_of(process, tasks);
    if (owner && is_fork_server(*owner) && parent_of(*owner, tasks)) {
      owner = parent_of(*owner, tasks);
    }
    owners_[pid] = owner ? owner->pid : 0;
    children_.try_emplace(pid);
    (owner ? children_[owner->pid] : roots_).push_back(pid);
  }
}

std::vector<Pid> ProcessTree::family(Pid pid) const {
  std::vector<Pid> members{pid};
  for (std::size_t i = 0; i < members.size(); ++i) {
    const std::vector<Pid>& below = children(members[i]);
    members.insert(members.end(), below.begin(), below.end());
  }
  return members;
}

}  // namespace whystall
