#include "stall/verdict/evidence.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/maps.h"
#include "base/numbers.h"
#include "base/text.h"
#include "whystall/abi.h"

namespace whystall {
namespace {

// A request costs a disk about as much as moving this many bytes does.
constexpr double kBytesPerRequest = 128 << 10;

// The assumed size of a read that no disk has counted, as on a remote mount.
constexpr double kBytesPerWait = 64 << 10;

// A job is at its I/O limit from this share of it. It is well below 1 because the limit counts
// bios, while whystall counts requests, each of which may be several bios merged.
constexpr double kLimitReached = 0.5;

// A process is the better name for a neighbour, if processes account for this share of what foreign
// cgroups do. Writeback has a cgroup but no process.
constexpr double kDoneByProcesses = 0.5;

// Ends the descent through stacked devices, even if a recording has them in a loop.
constexpr int kDeepestStack = 8;

double load_of(std::uint64_t requests, std::uint64_t bytes) {
  return static_cast<double>(requests) + static_cast<double>(bytes) / kBytesPerRequest;
}

bool governs(std::string_view ancestor, const std::set<std::string>& cgroups) {
  return std::ranges::any_of(cgroups, [&](const auto& path) { return is_within(path, ancestor); });
}

// Whether the kernel charges any of the job's I/O to this cgroup, or might.
bool may_be_ours(const std::string& cgroup, const JobPeriod& job) {
  return cgroup.empty() || std::ranges::any_of(job.ranks, [&](const auto& entry) {
           return governs(cgroup, entry.second.placement.io_cgroups);
         });
}

void weigh_neighbours(const RankContext& context, DeviceId disk, DiskEvidence& evidence) {
  std::map<std::string, double> cgroups;
  for (const auto& [key, use] : context.period.node.io_owners) {
    if (key.disk != disk || may_be_ours(use.cgroup, context.job)) continue;
    cgroups[use.cgroup.ends_with(kUnnamedCgroup) ? std::string(kAnotherJob)
                                                 : "cgroup " + use.cgroup] +=
        load_of(use.requests, use.bytes);
  }
  std::map<std::string, double> processes;
  double own = 0;
  for (const auto& [key, use] : context.period.node.io_submitters) {
    if (key.disk != disk) continue;
    const auto pid = static_cast<Pid>(key.id);
    if (context.job.all_pids.contains(pid) || context.job.outsiders.contains(pid)) {
      own += load_of(use.requests, use.bytes);
    } else {
      const std::string place = use.cgroup.size() > 1 ? ", cgroup " + use.cgroup : "";
      const std::string who = (key.id & WS_OUTSIDER) != 0
                                  ? fmt::format("host PID {}", key.id ^ WS_OUTSIDER)
                                  : fmt::format("PID {}", key.id);
      processes[is_stand_in(key.id) ? use.name : fmt::format("{} ({}{})", use.name, who, place)] +=
          load_of(use.requests, use.bytes);
    }
  }

  double completed = 0;
  Nanos outstanding = 0;
  for (const std::size_t op : {kBlockRead, kBlockWrite}) {
    const BlockOpCounters& counters = evidence.counters->ops[op];
    completed += load_of(counters.requests, counters.bytes);
    outstanding += counters.queue.sum + counters.device.sum;
  }
  const double by_process =
      share(total_of(processes), std::max(completed, own + total_of(processes)));
  const double by_cgroup = share(total_of(cgroups), completed);
  evidence.foreign_load = std::max(by_process, by_cgroup);
  if (evidence.foreign_load <= 0) return;

  evidence.neighbour =
      largest_first(by_process >= kDoneByProcesses * by_cgroup ? processes : cgroups)[0].first;
  // Others cannot hold the job up for longer than they have a request outstanding.
  const double presence = share(evidence.foreign_load * to_seconds(outstanding), context.seconds());
  evidence.neighbour_share = evidence.foreign_load * presence;
}

void weigh_limits(const RankContext& context, DeviceId disk, bool writes, DiskEvidence& evidence) {
  for (const IoLimit& limit : context.period.node.io_limits) {
    if (limit.disk != disk || limit.writes != writes ||
        !governs(limit.cgroup, context.rank.placement.io_cgroups)) {
      continue;
    }
    std::uint64_t used = 0;
    for (const auto& [key, use] : context.period.node.io_owners) {
      if (key.disk == disk && is_within(use.cgroup, limit.cgroup)) {
        used += limit.in_bytes ? use.bytes : use.requests;
      }
    }
    const double use = ratio(ratio(used, context.seconds()), limit.per_second);
    if (evidence.limit && use <= evidence.limit_use) continue;
    evidence.limit = &limit;
    evidence.limit_use = use;
  }
  if (evidence.limit_use >= kLimitReached) {
    evidence.held_share = 1 - share(evidence.device_seconds, evidence.wait_seconds);
  }
}

// Workers that lag are busy during the step too, and all that others take from them then comes back
// as a stall. Some use of the CPUs is on every node, and is left out.
double workers_lag(const RankPeriod& rank, double others_share, double quota_share) {
  constexpr double kUsualOthersShare = 0.1;
  // The CPU time of workers that come and go is partly missed, and would pass for that of others.
  if (rank.ledger.worker_starts > 0) return 0;
  const double waiting = total_in_state(rank.ledger.work, State::cpu_wait) * (1 - quota_share);
  const double wanted = total_in_state(rank.ledger.work, State::cpu) + waiting;
  const double each = std::min(ratio(wanted, rank.workers), rank.ledger.observed);
  return each * std::min(others_share - kUsualOthersShare, share(waiting, wanted));
}

// A limit or a neighbour may be on any disk under a volume.
void weigh_layers(const RankContext& context, DeviceId disk, bool writes, int depth,
                  DiskEvidence& evidence) {
  evidence.counters = find_in(context.period.node.disks, disk);
  if (!evidence.counters) return;
  const BlockOpCounters& op = evidence.counters->ops[writes ? kBlockWrite : kBlockRead];
  evidence.busy = share(to_seconds(evidence.counters->busy), context.period.seconds);
  evidence.device_seconds = op.queue.mean() + op.device.mean();
  weigh_neighbours(context, disk, evidence);
  weigh_limits(context, disk, writes, evidence);
  if (depth == kDeepestStack) return;

  for (const DeviceId member : evidence.counters->members) {
    DiskEvidence below{.wait_seconds = evidence.wait_seconds};
    weigh_layers(context, member, writes, depth + 1, below);
    if (below.neighbour_share > evidence.neighbour_share) {
      evidence.neighbour = below.neighbour;
      evidence.neighbour_share = below.neighbour_share;
      evidence.foreign_load = below.foreign_load;
    }
    if (below.held_share > evidence.held_share) {
      evidence.limit = below.limit;
      evidence.limit_use = below.limit_use;
      evidence.held_share = below.held_share;
      evidence.device_seconds = below.device_seconds;  // the volume's own includes the holding
    }
  }
}

}  // namespace

Surroundings surroundings_of(const RankPeriod& rank, const Period& period) {
  const auto busy_on = [&](const std::set<std::uint32_t>& cpus) {
    double seconds = 0;
    for (const std::uint32_t cpu : cpus) seconds += to_seconds(value_in(period.node.cpu_busy, cpu));
    return seconds;
  };
  Surroundings around{period.seconds, busy_on(rank.placement.cpus),
                      busy_on(rank.placement.unused_cpus)};
  for (const auto& [activity, seconds] : rank.ledger.work) {
    if (const DiskCounters* disk = find_in(period.node.disks, activity.disk))
      around.on_disks[activity.disk] = to_seconds(disk->busy);
  }
  return around;
}

double RankContext::seconds() const {
  if (!rank.surroundings) return period.seconds;
  return std::min(period.seconds, std::max(rank.surroundings->seconds, rank.ledger.observed));
}

std::string RankContext::peer_name(PeerId peer) const {
  const Service* service = services.of(peer);
  return service ? service->counters.endpoint.name() : "";
}

std::string RankContext::disk_name(DeviceId disk) const {
  const DiskCounters* counters = find_in(period.node.disks, disk);
  return counters ? counters->name : device_numbers(disk);
}

std::string RankContext::mount_point(DeviceId filesystem) const {
  const Mount* mount = find_in(period.mounts, filesystem);
  return mount ? point_seen_from(rank.placement.mount_namespaces, *mount, filesystem) : "";
}

DiskEvidence weigh_disk(const RankContext& context, DeviceId disk, bool writes) {
  DiskEvidence evidence;
  const auto on_disk = [&](const Activity& activity) {
    return activity.disk == disk && (activity.state == State::write) == writes;
  };
  const Ledger& ledger = context.rank.ledger;
  evidence.wait_seconds =
      ratio(total_where(ledger.work, on_disk), total_where(ledger.file_wait_counts, on_disk));
  weigh_layers(context, disk, writes, 0, evidence);
  if (const auto& around = context.rank.surroundings; around && around->on_disks.contains(disk))
    evidence.busy = share(around->on_disks.at(disk), around->seconds);
  return evidence;
}

CpuEvidence weigh_cpu(const RankContext& context) {
  CpuEvidence evidence;
  const NodeCounters& node = context.period.node;
  const Ledger& ledger = context.rank.ledger;
  for (const auto& [cgroup, quota] : node.cpu_quotas) {
    if (!governs(cgroup, context.rank.placement.cpu_cgroups)) continue;
    if (evidence.quota && quota.throttled <= evidence.quota->throttled) continue;
    evidence.quota = &quota;
    evidence.quota_cgroup = cgroup;
  }
  // Throttled time is summed over CPUs, so it is at least what any one thread lost to it.
  if (evidence.quota) {
    evidence.quota_share = share(to_seconds(evidence.quota->throttled), ledger.longest_cpu_wait);
  }

  const Surroundings around = context.rank.surroundings
                                  ? *context.rank.surroundings
                                  : surroundings_of(context.rank, context.period);
  const double busy_cores = ratio(around.on_cpus, around.seconds);
  evidence.own_cores =
      ratio(context.rank.job_cpu_seconds,
            std::max(ledger.observed, context.rank.surroundings ? around.seconds : 0));
  evidence.foreign_cores = std::max(busy_cores - evidence.own_cores, 0.0);
  // The node's figure is for whole ticks, so it includes moments before and after a short job.
  evidence.loader_cores = ratio(total_in_state(ledger.work, State::cpu), ledger.observed);
  const auto cores = static_cast<double>(context.rank.placement.cpus.size());
  evidence.idle_cores = std::max(cores - std::max(busy_cores, evidence.loader_cores), 0.0);

  evidence.idle_beyond_mask =
      std::max(static_cast<double>(context.rank.placement.unused_cpus.size()) -
                   ratio(around.on_unused_cpus, around.seconds),
               0.0);
  constexpr double kSome = 0.5;
  evidence.is_confined =
      evidence.idle_beyond_mask >= kSome && total_in_state(ledger.work, State::cpu_wait) >=
                                                kSome * total_in_state(ledger.work, State::cpu);
  // A pool that is a little too large costs little.
  constexpr std::size_t kSmallestPool = 3;
  evidence.is_oversubscribed =
      ledger.pool_threads >= kSmallestPool &&
      (ledger.pool_threads + 1) * context.rank.workers > 2 * context.rank.placement.cpus.size() &&
      total_in_state(ledger.work, State::cpu_wait) > total_in_state(ledger.work, State::cpu);

  // With the others gone, the job's time on and waiting for a CPU would shrink by their share.
  const double waiting = total_in_state(ledger.stall, State::cpu_wait) * (1 - evidence.quota_share);
  const double running = total_in_state(ledger.stall, State::cpu);
  const double others = share(evidence.foreign_cores, busy_cores);
  const double lag = workers_lag(context.rank, others, evidence.quota_share);
  const double freed = std::max((running + waiting) * others, lag);
  evidence.contention_share = (1 - evidence.quota_share) * share(freed, waiting);
  evidence.running_contention_share = share(lag - waiting, running);
  return evidence;
}

bool nearly_fits(const MemoryGroup& group) {
  // A dataset far larger than memory has few thrashed pages, and no likely limit would help it.
  constexpr double kMostlyThrashed = 0.5;
  return static_cast<double>(group.thrashed_bytes) >=
         kMostlyThrashed * static_cast<double>(group.refaulted_bytes);
}

std::optional<double> rereading_for_cpu(const RankContext& context, Reason first,
                                        double least_share) {
  constexpr double kBytesInACpuSecond = 1 << 30;  // roughly
  const MemoryGroup* group = weigh_memory(context).group;
  if (first != Reason::cpu_bound || !group || group->limit_hits == 0) return std::nullopt;
  const double rate = ratio(group->refaulted_bytes, context.seconds());
  const double cores = ratio(context.rank.job_cpu_seconds, context.rank.ledger.observed);
  return rate / kBytesInACpuSecond > least_share * cores ? std::optional(rate) : std::nullopt;
}

MemoryEvidence weigh_memory(const RankContext& context) {
  MemoryEvidence evidence;
  for (const auto& [cgroup, group] : context.period.node.memory_groups) {
    if (!governs(cgroup, context.rank.placement.memory_cgroups)) continue;
    // With no limit reached, rereading is normal unless a little more cache would have saved it.
    const bool thrashes = group.refaulted_bytes > 0 && nearly_fits(group);
    if (group.limit_hits == 0 && !thrashes) continue;
    if (evidence.group && group.limit_hits <= evidence.group->limit_hits) continue;
    evidence.group = &group;
    evidence.cgroup = cgroup;
  }
  if (!evidence.group) return evidence;

  double bytes_read = 0;
  for (const auto& [key, use] : context.period.node.io_submitters) {
    if (context.job.all_pids.contains(static_cast<Pid>(key.id))) {
      bytes_read += static_cast<double>(use.bytes);
    }
  }
  for (const auto& [pid, rank] : context.job.ranks) {
    bytes_read += kBytesPerWait * total_where(rank.ledger.file_wait_counts, [&](const Activity& a) {
                    const bool counted = a.disk != 0 && !context.period.node.io_submitters.empty();
                    return a.is_reading() && !counted;
                  });
  }
  // Only the rank's own cgroups count, since an ancestor's counters include other jobs'. A dataset
  // far larger than memory gets a small share, because the kernel remembers evictions for only a
  // few times a cgroup's memory.
  std::uint64_t reread = 0;
  for (const std::string& cgroup : context.rank.placement.memory_cgroups) {
    reread += value_in(context.period.node.memory_groups, cgroup).refaulted_bytes;
  }
  evidence.reread_share = share(reread, bytes_read);
  return evidence;
}

FabricEvidence weigh_fabric(const RankContext& context, DeviceId filesystem) {
  FabricEvidence evidence;
  const Mount* mount = find_in(context.period.mounts, filesystem);
  if (!mount || !(mount->over_rdma || context.nearby.remote.uses_rdma(filesystem))) return evidence;
  double worst = -1;
  for (const auto& [key, port] : context.nearby.rdma) {
    const auto troubles = troubles_of(key, port);
    const auto found = std::ranges::find_if(troubles, &PortTrouble::slows_traffic);
    if (found == troubles.end()) {
      evidence.may_be_another_port |= port.packets() > 0;
    } else if (const double harm = found->bandwidth_drop + (found->is_critical ? 1 : 0);
               harm > worst) {
      worst = harm;
      evidence.trouble = *found;
      evidence.port = key.name();
    }
  }
  return evidence;
}

}  // namespace whystall
