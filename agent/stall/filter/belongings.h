// The list of what a job may see of the node. A field of NodeCounters that is not copied here
// stays out of every selected job's report, recording, page and trace.
#pragma once

#include <set>
#include <string>

#include "stall/period.h"

namespace whystall {

// What the selected jobs, and the outsiders that they wait for, are and use.
struct Belongings {
  std::set<Pid> processes;  // without the outsiders
  std::set<Pid> outsiders;
  std::set<Tid> threads;
  std::set<std::string> cgroups;
  std::set<MountNamespace> mount_namespaces;
  std::set<Netns> network_namespaces;
  std::set<DeviceId> filesystems;
  std::set<PeerId> peers;

  bool has(Pid pid) const { return processes.contains(pid) || outsiders.contains(pid); }
  // Whether one of theirs lies in it, or it in one of theirs.
  bool shares(const std::string& cgroup) const;
  // Adds all of a job's but its threads.
  void add(const JobPeriod& job);
  // Adds the servers that their threads and their filesystems have used.
  void add_peers_in(const RemoteCounters& remote);
};

// The other users of the disks and CPUs still have their names: see stall/filter/neighbours.h.
NodeCounters visible_part(const NodeCounters& node, const Belongings& own);

// Under the name that they have for it.
Mount visible_part(const Mount& mount, DeviceId filesystem, const Belongings& own);

// What it takes to name an outsider, and to tell whether a limit holds it back.
ProcessFacts visible_part_of_outsider(const ProcessFacts& facts);

}  // namespace whystall
