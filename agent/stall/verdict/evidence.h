// What the node's counters say about one rank. The same functions weigh each tick, to divide its
// stall, and the whole window, to put the verdict into words.
//
// Each weigh_ function estimates the share of a kind of wait that would go if one cause were
// removed.
//
// Limits: the counters are for a disk, a cgroup or a port, and not for one wait, so the shares are
// estimates. On cgroup v1, writeback belongs to the root cgroup and is never blamed on a neighbour.
#pragma once

#include <string>

#include "stall/fabric/findings.h"
#include "stall/period.h"
#include "stall/verdict/services.h"

namespace whystall {

// One rank in one period, with all that the rules may look at.
struct RankContext {
  const Period& period;
  const JobPeriod& job;
  const RankPeriod& rank;
  // The period's remote counters plus those of the ticks around it, since one tick has too few
  // probes and losses to judge by.
  const NodeCounters& nearby;
  Services services{nearby.remote};

  // Of the period, the part that the rank ran in. It is what the job's own counts are divided by.
  double seconds() const;
  std::string peer_name(PeerId peer) const;  // of its service; empty if unknown
  std::string disk_name(DeviceId disk) const;
  std::string mount_point(DeviceId filesystem) const;  // empty if unknown
};

// For a period that the rank ran all through.
Surroundings surroundings_of(const RankPeriod& rank, const Period& period);

struct DiskEvidence {
  const DiskCounters* counters = nullptr;
  double busy = 0;
  double device_seconds = 0;  // for one request, with its time in the queue
  double wait_seconds = 0;    // for one of this rank's waits

  double foreign_load = 0;     // the share of the disk's work that was for others
  double neighbour_share = 0;  // of the rank's time in the device
  std::string neighbour;

  const IoLimit* limit = nullptr;  // the one nearest to being reached
  double limit_use = 0;
  double held_share = 0;  // of the rank's waits, the part that the limit held back
};

DiskEvidence weigh_disk(const RankContext& context, DeviceId disk, bool writes);

struct CpuEvidence {
  const CpuQuota* quota = nullptr;  // the one that throttled most
  std::string quota_cgroup;
  double foreign_cores = 0;
  double own_cores = 0;
  double loader_cores = 0;  // the part of those that makes batches
  double idle_cores = 0;
  double idle_beyond_mask = 0;  // of the CPUs that only its workers may not use
  bool is_confined = false;     // they queue for a CPU while some of those are idle
  bool is_oversubscribed = false;

  // Shares of the waits for a CPU. In the rest, the job's threads queue behind each other.
  double quota_share = 0;
  double contention_share = 0;
  // Of the stall in which the loader runs: it would be ahead, had others not held it up before.
  double running_contention_share = 0;
};

CpuEvidence weigh_cpu(const RankContext& context);

struct MemoryEvidence {
  const MemoryGroup* group = nullptr;  // one that is short of memory
  std::string cgroup;
  double reread_share = 0;  // of the rank's reads, those of evicted pages
};

MemoryEvidence weigh_memory(const RankContext& context);

// Whether twice the cache would have saved most of what the group read again.
bool nearly_fits(const MemoryGroup& group);

// Evicting pages and reading them again takes CPU time too, which passes for the loader's own.
// Returns the bytes a second, if a limit makes it read enough again for that share of its CPU time.
std::optional<double> rereading_for_cpu(const RankContext& context, Reason first,
                                        double least_share = 0.1);

struct FabricEvidence {
  std::optional<PortTrouble> trouble;  // none unless the mount runs over RDMA
  std::string port;
  bool may_be_another_port = false;  // which one a mount uses is not known
};

FabricEvidence weigh_fabric(const RankContext& context, DeviceId filesystem);

}  // namespace whystall
