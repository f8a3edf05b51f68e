// What is taken out of an owner's part of a frame or a digest, beyond what any selection loses.
// Other users' processes keep what they use of the owner's disks and CPUs, since the verdict needs
// it, but they have no name, no cgroup and no PID of their own.
#pragma once

#include "frame/owner.h"
#include "stall/filter/belongings.h"
#include "stall/period.h"

namespace whystall {

class OwnersView {
 public:
  explicit OwnersView(Owner owner) : owner_(std::move(owner)) {}

  // Both have passed the filter already.
  void conceal(const Belongings& own, Frame& frame);
  void conceal(const Belongings& own, NodeCounters& node);

 private:
  struct StandIn {
    Pid number = 0;
    std::uint64_t round = 0;  // in which it was last used
  };

  Pid stand_in_for(std::uint64_t id);
  bool is_own(const std::string& cgroup, std::optional<UserId> user, const Belongings& own) const;
  void conceal_disk_users(const Belongings& own, NodeCounters& node);
  void conceal_holders(const Belongings& own, Blocker& blocker);

  Owner owner_;
  std::map<std::uint64_t, StandIn> stand_ins_;
  std::map<Tid, Nanos> shown_;  // with when each was last in a frame
  Pid last_stand_in_ = 0;
  std::uint64_t round_ = 0;
};

// A thread's number may have been another user's earlier in the tick. This goes before the filter.
void drop_predecessors(Frame& frame);

// The agent's own analysis sees all, so its digests can tell of processes that are hidden from a
// job's owner. This takes out their names, their cgroups, and the mounts and servers that they use.
// `own` holds the job's belongings.
void conceal_hidden(JobPeriod& job, Belongings& own);

}  // namespace whystall
