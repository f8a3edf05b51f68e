#include "collect/jobs/outsiders.h"

namespace whystall {

std::set<Pid> Outsiders::want(const std::map<Pid, Claimant>& processes, Nanos now) {
  return places_.want({processes.begin(), processes.end()}, now);
}

void Outsiders::follow(const Frame& frame) {
  watched_.clear();
  has_jobs_ = false;
  for (const ThreadSample& thread : frame.threads) {
    has_jobs_ |= !thread.is_outsider();
    if (thread.is_outsider()) watched_.insert(thread.pid);
  }
  places_.drop_if([&](Pid pid, Nanos /*wanted_at*/) { return !watched_.contains(pid); });
}

std::set<Pid> Outsiders::unwanted(Nanos now) {
  places_.drop_if([&](Pid, Nanos wanted_at) { return !has_jobs_ || now - wanted_at > kKeptFor; });
  std::set<Pid> pids = watched_;
  std::erase_if(pids, [&](Pid pid) { return places_.contains(pid); });
  return pids;
}

}  // namespace whystall
