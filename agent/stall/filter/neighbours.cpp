#include "stall/filter/neighbours.h"

#include "base/maps.h"
#include "base/text.h"
#include "frame/owner.h"

namespace whystall {
namespace {

constexpr std::string_view kUnnamed = "another process";

// Of a rank's time, and of its loss. Both are under what a verdict needs to name a cause.
constexpr double kLossWorthAName = 0.02;
constexpr double kPartOfTheLoss = 0.15;
// Of a disk's requests or bytes.
constexpr double kPartOfTheLoad = 0.1;

void note_heavy_users(DeviceId disk, const std::map<IoUserKey, IoUse>& users,
                      std::set<IoUserKey>& heavy) {
  // A job's many workers are one neighbour.
  IoUse total;
  std::map<std::pair<std::string, std::string>, IoUse> alike;
  for (const auto& [key, use] : users) {
    if (key.disk != disk) continue;
    for (IoUse* sum : {&total, &alike[{use.name, use.cgroup}]}) {
      sum->requests += use.requests;
      sum->bytes += use.bytes;
    }
  }
  for (const auto& [key, use] : users) {
    if (key.disk != disk) continue;
    const IoUse& sum = alike.at({use.name, use.cgroup});
    if (std::max(ratio(sum.requests, total.requests), ratio(sum.bytes, total.bytes)) >=
        kPartOfTheLoad)
      heavy.insert(key);
  }
}

}  // namespace

std::string unnamed_cgroup(std::string path, const Belongings& own) {
  const auto holds_job = [&](const std::string& cgroup) { return is_within(cgroup, path); };
  while (!path.empty() && std::ranges::none_of(own.cgroups, holds_job))
    path.resize(std::min(path.rfind('/'), path.size() - 1));
  return path + std::string(kUnnamedCgroup);
}

void Neighbours::note_on_disk(DeviceId disk, const NodeCounters& node) {
  std::set<DeviceId> layers{disk};
  for (std::vector<DeviceId> next{disk}; !next.empty();) {
    const DiskCounters* counters = find_in(node.disks, next.back());
    next.pop_back();
    if (!counters) continue;
    std::ranges::copy_if(counters->members, std::back_inserter(next),
                         [&](DeviceId member) { return layers.insert(member).second; });
  }
  for (const DeviceId layer : layers) {
    note_heavy_users(layer, node.io_owners, owners_);
    note_heavy_users(layer, node.io_submitters, submitters_);
  }
}

void Neighbours::note_blamed(const Period& period) {
  for (const auto& [id, job] : period.jobs) {
    for (const auto& [pid, rank] : job.ranks) {
      const auto lost = rank.lost_by_reason();
      const double least =
          std::max(kLossWorthAName * rank.ledger.observed, kPartOfTheLoss * rank.lost());
      if (value_in(lost, Reason::cpu_contention) >= least) {
        for (const auto& [rival, seen] : period.node.cpu_rivals) rivals_.insert(rival);
      }
      if (value_in(lost, Reason::noisy_neighbour) < least) continue;
      for (const auto& [blame, seconds] : rank.losses) {
        if (blame.reason == Reason::noisy_neighbour) note_on_disk(blame.disk, period.node);
      }
    }
  }
}

void Neighbours::conceal(const Belongings& own, NodeCounters& node) const {
  for (auto& [key, use] : node.io_owners) {
    if (owners_.contains(key) || use.cgroup.empty() || own.shares(use.cgroup)) continue;
    use = {{}, unnamed_cgroup(use.cgroup, own), use.requests, use.bytes};
  }
  for (auto& [key, use] : node.io_submitters) {
    if (submitters_.contains(key) || own.has(static_cast<Pid>(key.id))) continue;
    use = {std::string(kUnnamed), {}, use.requests, use.bytes};
  }
  for (auto& [pid, rival] : node.cpu_rivals) {
    if (!rivals_.contains(pid) && !own.has(pid))
      rival = {std::string(kUnnamed), {}, rival.sightings};
  }
}

}  // namespace whystall
