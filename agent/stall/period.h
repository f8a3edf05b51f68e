// What happened in one tick, or in several added up. Reports and metrics are both made from it.
// The history stores it as a digest (store/digests.h), so its types follow base/fields.h.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>

#include "frame/frame.h"
#include "frame/owner.h"
#include "stall/accounting/ledger.h"
#include "stall/model/allocation.h"
#include "stall/model/report.h"
#include "stall/model/thread_track.h"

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
  TimePart part = TimePart::input;

  auto operator<=>(const Blame&) const = default;
};
FIELDS(Blame, 8, Stored<&T::reason>, Stored<&T::hop>, Stored<&T::subject>, Stored<&T::source>,
       Stored<&T::filesystem>, Stored<&T::disk>, Stored<&T::peer>, Stored<&T::part>)

// Of input alone.
std::map<Hop, double> stall_by_hop(const std::map<Blame, double>& charges);

// Where a rank's processes run.
struct Placement {
  std::set<std::string> cpu_cgroups;
  std::set<std::string> memory_cgroups;
  std::set<std::string> io_cgroups;
  std::set<std::uint32_t> cpus;
  std::set<std::uint32_t> unused_cpus;  // that its trainer may use, and its workers not
  std::set<MountNamespace> mount_namespaces;
  // What a selection can name it by: its trainer with the processes above that, and its cgroups.
  std::vector<Pid> lineage;
  CgroupPaths trainers_cgroups;
  std::optional<Netns> network_namespace;  // its trainer's
  std::optional<std::string> pod;          // likewise
  std::optional<Allocation> allocation;
  std::optional<std::uint32_t> world_size;  // its job's ranks on all nodes, by its launcher
};
FIELDS(Placement, 8, Stored<&T::cpu_cgroups>, Stored<&T::memory_cgroups>, Stored<&T::io_cgroups>,
       Stored<&T::cpus>, Stored<&T::unused_cpus>, Stored<&T::mount_namespaces>, Stored<&T::lineage>,
       Stored<&T::trainers_cgroups>, Stored<&T::network_namespace>, Stored<&T::pod>,
       Stored<&T::allocation>, Stored<&T::world_size>)

// How busy the node was in the ticks that a rank ran in, in seconds. A window's own counters would
// also cover the time before and after it.
struct Surroundings {
  double seconds = 0;
  double on_cpus = 0;                   // summed over those of its placement
  double on_unused_cpus = 0;            // likewise
  std::map<DeviceId, double> on_disks;  // that it waited on
};
FIELDS(Surroundings, 4, Counter<&T::seconds>, Counter<&T::on_cpus>, Counter<&T::on_unused_cpus>,
       Counter<&T::on_disks>)

// A rank's GPUs. Times are seconds, the mean over them.
struct RankGpu {
  std::set<GpuIndex> gpus;
  bool has_context = false;  // of CUDA, which shows even without NVML
  bool is_shared = false;    // with another job, whose work would pass for this one's
  bool activity_lags = false;
  double measured = 0;  // the time in which their activity is known
  double idle = 0;
  double lost = 0;
  double copies_judged = 0;    // the part of `measured` in which CUDA calls were timed too
  double copying = 0;          // the trainer's copies, which are a part of its stall
  double certain_copying = 0;  // the part of that which needs no estimate
  CudaCounters calls;          // of all its threads

  // Whether `copying` was measured. It was not if the probes saw no call, or only copies of unknown
  // direction.
  bool has_copy_times() const;
  // Probes take a moment to set, and some calls cannot be timed.
  bool has_all_copy_times() const;
};
FIELDS(RankGpu, 11, Stored<&T::gpus>, Stored<&T::has_context>, Stored<&T::is_shared>,
       Stored<&T::activity_lags>, Stored<&T::measured>, Stored<&T::idle>, Stored<&T::lost>,
       Stored<&T::copies_judged>, Stored<&T::copying>, Stored<&T::certain_copying>,
       Stored<&T::calls>)

struct RankPeriod {
  std::optional<std::uint32_t> number;
  std::uint32_t label = 0;
  std::size_t workers = 0;
  // Stalled seconds, by the number of worker processes of the loader that was waited for.
  std::map<std::size_t, double> stall_by_loader_size;
  std::string worker_name;  // of one of the threads that it waited for
  bool has_loader = false;
  bool has_stacks = false;                // of its trainer, asleep and running
  std::string why_no_stacks;              // if it is Python
  std::optional<double> startup_seconds;  // before its first batch, which are left out
  Placement placement;
  Ledger ledger;
  double job_cpu_seconds = 0;       // used by the whole job on this rank's CPUs
  std::map<Blame, double> charges;  // seconds, of every part that is a loss
  std::map<Blame, double> losses;   // the same, less what the GPU worked through
  RankGpu gpu;
  std::map<Hop, Histogram> latencies;
  std::map<PeerId, double> undecided;  // of the charges, those that passive evidence cannot place
  std::shared_ptr<const Hang> last_hang;
  bool hangs = false;               // at its end
  double seconds_without_step = 0;  // then, if that is far longer than its steps
  std::optional<Surroundings> surroundings;
  std::optional<bool> in_lockstep;  // with other ranks, here or on other nodes

  void append(const RankPeriod& later);
  double stalled() const;
  double checkpointing() const;
  double lost() const;
  bool is_stalled(double threshold) const { return hangs || lost() >= threshold * ledger.observed; }
  std::map<Reason, double> lost_by_reason() const;
};
FIELDS(RankPeriod, 18, Stored<&T::number>, Stored<&T::label>, Stored<&T::workers>,
       Stored<&T::stall_by_loader_size>, Stored<&T::worker_name>, Stored<&T::has_loader>,
       Stored<&T::has_stacks>, Stored<&T::why_no_stacks>, Stored<&T::startup_seconds>,
       Stored<&T::placement>, Stored<&T::ledger>, Stored<&T::job_cpu_seconds>, Stored<&T::charges>,
       Stored<&T::losses>, Stored<&T::gpu>, Stored<&T::latencies>, Stored<&T::hangs>,
       Stored<&T::seconds_without_step>, Unstored<&T::undecided>, Unstored<&T::last_hang>,
       Stored<&T::surroundings>, Stored<&T::in_lockstep>)

struct JobPeriod {
  JobIdentity identity;
  std::string command;
  std::vector<Pid> loader_pids;  // trainers and workers, as of the latest tick
  std::set<Pid> all_pids;
  std::map<Pid, RankPeriod> ranks;
  std::optional<RankPeriod> together;  // the ranks that are in lockstep, as one
  std::set<Pid> outsiders;             // that it has lost time to
  JobGpus gpus;
  // For counters: the rank that had lost most before this tick, or 0 for `together`. Each tick's
  // own worst rank would add up the stalls of runs that do not wait for each other.
  Pid counted_rank = 0;
  UserId user = 0;
  Thinning thinning;
  bool is_history_cut = false;  // before this, to keep the job within its share
  // Of the processes that its ledgers name, those that its owner may not know of.
  std::optional<std::set<Pid>> hidden;

  Owner owner() const { return {user, identity.realm.value_or("")}; }
  Claimant claimant() const { return {user, identity.id}; }
  bool runs(Pid rank) const { return std::ranges::count(loader_pids, rank) > 0; }
  std::vector<Pid> ranks_to_judge() const;  // by number
  Pid worst_rank() const;                   // the one that loses the largest share of its time
  // What speaks for the job: its ranks together, unless one that is not in lockstep loses more.
  const RankPeriod& whole() const;
  const RankPeriod& counted() const;
  void append(const JobPeriod& later);
};
FIELDS(JobPeriod, 9, Stored<&T::identity>, Stored<&T::command>, Stored<&T::loader_pids>,
       Stored<&T::all_pids>, Stored<&T::outsiders>, Stored<&T::gpus>, Stored<&T::user>,
       Stored<&T::thinning>, Stored<&T::is_history_cut>, Stored<&T::hidden>, Unstored<&T::ranks>,
       Unstored<&T::together>, Unstored<&T::counted_rank>)

struct Period {
  Span span;
  double seconds = 0;
  Nanos unix_end = 0;
  NodeCounters node;
  std::map<DeviceId, Mount> mounts;
  std::vector<CollectorStatus> collectors;
  std::map<std::string, JobPeriod> jobs;
  std::vector<ThreadTrack> tracks;  // of one tick, where they were asked for
  std::uint64_t jobs_left_out = 0;  // the most at one time

  void append(const Period& later);
  void append_node(const Period& later);              // all but the jobs
  std::string mount_name(DeviceId filesystem) const;  // its device number if it has no known path
  bool measured_by(const CollectorInfo& collector) const;
  bool has_many_skipped_runs() const;
};
FIELDS(Period, 7, Stored<&T::span>, Stored<&T::seconds>, Stored<&T::unix_end>, Stored<&T::node>,
       Stored<&T::mounts>, Stored<&T::collectors>, Stored<&T::jobs_left_out>, Unstored<&T::jobs>,
       Unstored<&T::tracks>)

// The path at which processes in those namespaces have it, or else the host does. It is never
// another container's, so it may be only the device number.
std::string point_seen_from(const std::set<MountNamespace>& namespaces, const Mount& mount,
                            DeviceId filesystem);

}  // namespace whystall
