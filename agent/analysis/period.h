// What happened in one tick, or in several added up. Reports and metrics are both made from it.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "analysis/stall/ledger.h"
#include "model/frame.h"
#include "model/report.h"

namespace whystall {

// What some lost time is blamed on.
struct Blame {
  Reason reason = Reason::unknown;
  Hop hop = Hop::unattributed;
  std::string subject;
  std::string source;  // the device, mount or server waited for, if any
  DeviceId filesystem = 0;
  DeviceId disk = 0;
  PeerId peer = 0;

  auto operator<=>(const Blame&) const = default;
};

// Where a rank's processes run.
struct Placement {
  std::set<std::string> cpu_cgroups;
  std::set<std::string> memory_cgroups;
  std::set<std::string> io_cgroups;
  std::set<std::uint32_t> cpus;
};

struct RankPeriod {
  std::optional<std::uint32_t> number;
  std::uint32_t label = 0;
  std::size_t workers = 0;
  Placement placement;
  Ledger ledger;
  double job_cpu_seconds = 0;       // used by the whole job on this rank's CPUs
  std::map<Blame, double> charges;  // seconds of stall and of checkpoint
  std::map<Hop, Histogram> latencies;
  std::map<PeerId, double> undecided;  // of the charges, those that passive evidence cannot place

  double stalled() const;
  double checkpointing() const;
  double lost() const { return stalled() + checkpointing(); }
};

struct JobPeriod {
  JobIdentity identity;
  std::string command;
  std::vector<Pid> loader_pids;  // trainers and workers, as of the latest tick
  std::set<Pid> all_pids;
  std::map<Pid, RankPeriod> ranks;
};

struct Period {
  double seconds = 0;
  Nanos unix_end = 0;
  NodeCounters node;
  std::map<DeviceId, Mount> mounts;
  std::vector<CollectorStatus> collectors;
  std::map<std::string, JobPeriod> jobs;

  void append(const Period& later);
  std::string mount_name(DeviceId filesystem) const;  // its device number if it has no known path
  bool measured_by(const CollectorInfo& collector) const;
};

}  // namespace whystall
