#include "collect/jobs/claimants.h"

#include <set>

#include "base/maps.h"
#include "frame/identity.h"

namespace whystall {

void Claimants::follow(const Frame& frame) {
  std::set<Pid> present;
  std::map<std::pair<Nanos, Pid>, const ThreadSample*> changed;  // parents before their children
  for (const ThreadSample& thread : frame.threads) {
    present.insert(thread.pid);
    if (thread.tid == thread.pid && frame.processes.contains(thread.pid))
      changed[{thread.started, thread.pid}] = &thread;
  }
  for (const auto& [age, leader] : changed) {
    const auto identity = identify_job(frame.processes.at(leader->pid));
    const Claimant* elder = find_in(claimants_, leader->pid);
    if (!elder) elder = find_in(claimants_, leader->parent_pid);
    const bool inherits = elder != nullptr && elder->user == leader->user;
    claimants_[leader->pid] = {leader->user, identity   ? identity->id
                                             : inherits ? elder->job
                                                        : process_tree_id(leader->pid)};
  }
  std::erase_if(claimants_, [&](const auto& entry) { return !present.contains(entry.first); });
}

}  // namespace whystall
