#include "collect/jobs/outsiders.h"

#include "base/maps.h"

namespace whystall {

std::set<Pid> Outsiders::want(const std::set<Pid>& processes, Nanos now) {
  std::set<Pid> added;
  for (const Pid pid : processes) {
    const bool is_new = !wanted_at_.contains(pid);
    if (is_new && wanted_at_.size() >= kMost) continue;
    wanted_at_[pid] = now;
    if (is_new) added.insert(pid);
  }
  return added;
}

void Outsiders::follow(const Frame& frame) {
  std::map<Pid, Nanos> present;
  has_jobs_ = false;
  for (const ThreadSample& thread : frame.threads) {
    has_jobs_ |= !thread.is_outsider();
    if (thread.is_outsider()) present[thread.pid] = value_in(wanted_at_, thread.pid);
  }
  wanted_at_ = std::move(present);
}

std::set<Pid> Outsiders::unwanted(Nanos now) const {
  std::set<Pid> pids;
  for (const auto& [pid, wanted_at] : wanted_at_) {
    if (!has_jobs_ || now - wanted_at > kKeptFor) pids.insert(pid);
  }
  return pids;
}

}  // namespace whystall
