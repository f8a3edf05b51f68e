#include "analysis/stall/attribution.h"

#include <functional>

namespace whystall {
namespace {

class Attributor {
 public:
  explicit Attributor(const Scene& scene)
      : scene_(scene), cpu_(weigh_cpu(scene)), memory_(weigh_memory(scene)) {}

  Attribution run() {
    const Ledger& ledger = scene_.rank.ledger;
    for (const auto& [activity, seconds] : ledger.stall) divide(activity, seconds);
    for (const auto& [activity, seconds] : ledger.checkpoint) {
      charge(Reason::slow_write, source_of(activity), activity, seconds);
    }
    result_.latencies[Hop::ingest] = ledger.node_bursts;
    const bool mostly_held =
        2 * held_ > total_where(ledger.stall, std::mem_fn(&Activity::is_on_file));
    result_.latencies[mostly_held ? Hop::ingest : Hop::endpoint] += ledger.file_waits;
    return std::move(result_);
  }

 private:
  std::string source_of(const Activity& activity) const {
    return activity.disk != 0 ? scene_.disk_name(activity.disk)
                              : scene_.mount_point(activity.filesystem);
  }

  double charge(Reason reason, std::string subject, const Activity& activity, double seconds) {
    if (seconds <= 0) return 0;
    const Blame blame{reason, std::move(subject), source_of(activity), activity.filesystem,
                      activity.disk};
    result_.charges[blame] += seconds;
    return seconds;
  }

  void divide(const Activity& activity, double seconds) {
    if (activity.is_on_file()) return divide_file_wait(activity, seconds);
    switch (activity.doing) {
      case Doing::cpu_wait: {
        const double quota =
            charge(Reason::cpu_quota, cpu_.quota_cgroup, activity, seconds * cpu_.quota_share);
        const double rivals =
            charge(Reason::cpu_contention, {}, activity, seconds * cpu_.contention_share);
        charge(Reason::cpu_bound, {}, activity, seconds - quota - rivals);
        break;
      }
      case Doing::cpu:
        charge(Reason::cpu_bound, {}, activity, seconds);
        break;
      case Doing::startup:
        charge(Reason::worker_startup, {}, activity, seconds);
        break;
      default:
        const bool reclaims = activity.doing == Doing::memory && memory_.group;
        charge(reclaims ? Reason::memory_pressure : Reason::unknown, reclaims ? memory_.cgroup : "",
               activity, seconds);
    }
  }

  // A mount that is still serving other requests is slow, not dead.
  bool others_complete(const Activity& stuck) const {
    const auto waits = [&](bool are_stuck) {
      return total_where(scene_.rank.ledger.work, [&](const Activity& activity) {
        return activity.is_on_file() && activity.filesystem == stuck.filesystem &&
               activity.stuck == are_stuck;
      });
    };
    return 4 * waits(false) > waits(true);
  }

  void divide_file_wait(const Activity& activity, double seconds) {
    const std::string source = source_of(activity);
    const DiskEvidence disk = weigh_disk(scene_, activity.disk, activity.doing == Doing::write);
    if (disk.limit) {
      const double held =
          charge(Reason::io_limit, disk.limit->cgroup, activity, seconds * disk.held_share);
      held_ += held;
      seconds -= held;
    }
    if (activity.stuck && !others_complete(activity)) {
      charge(Reason::unresponsive, source, activity, seconds);
      return;
    }
    if (activity.doing <= Doing::fault) {
      seconds -=
          charge(Reason::memory_pressure, memory_.cgroup, activity, seconds * memory_.reread_share);
    }
    seconds -= charge(Reason::noisy_neighbour, source, activity, seconds * disk.neighbour_share);

    const std::string mount = scene_.mount_point(activity.filesystem);
    if (source.empty()) {
      charge(Reason::unknown, {}, activity, seconds);
    } else if (activity.doing == Doing::metadata) {
      charge(Reason::slow_metadata, mount.empty() ? source : mount, activity, seconds);
    } else {
      charge(activity.disk != 0 ? Reason::slow_device : Reason::slow_filesystem, source, activity,
             seconds);
    }
  }

  const Scene& scene_;
  CpuEvidence cpu_;
  MemoryEvidence memory_;
  Attribution result_;
  double held_ = 0;
};

}  // namespace

Attribution attribute(const Scene& scene) { return Attributor(scene).run(); }

}  // namespace whystall
