#include "stall/filter/owners_view.h"

#include "base/maps.h"
#include "base/text.h"
#include "stall/filter/neighbours.h"

namespace whystall {
namespace {

// Past this many, those that are not in use are forgotten.
constexpr std::size_t kMostStandIns = 4096;
// A wait is told when its slice ends, and by then the thread that ended it may have gone.
constexpr Nanos kWakersRemembered = 3 * kSecond;

void conceal_in_hang(RankPeriod& rank) {
  if (!rank.last_hang || !rank.last_hang->others) return;
  Hang hang = *rank.last_hang;
  const auto others = std::exchange(hang.others, {}).value_or(std::set<std::string>());
  for (const std::string& other : others) {
    for (StuckThreads& threads : hang.threads) {
      if (const std::size_t at = threads.waits_for.find(other); at != std::string::npos)
        threads.waits_for.replace(at, other.size(), kAnotherJob);
    }
  }
  rank.last_hang = std::make_shared<const Hang>(std::move(hang));
}

void conceal_in_rank(const std::set<Pid>& hidden, RankPeriod& rank, Belongings& own) {
  Ledger& ledger = rank.ledger;
  std::set<std::string> names;
  for (const Pid pid : hidden) {
    if (auto entry = ledger.names.extract(pid)) names.insert(std::move(entry.mapped()));
  }
  // The ledger has only the first name of a process, which may have had several.
  const auto is_their_name = [&](const std::string& subject) {
    return names.contains(subject) || std::ranges::any_of(hidden, [&](Pid pid) {
             return subject.ends_with(process_phrase("", pid));
           });
  };
  if (!names.empty()) {
    ledger.names[kFirstStandInPid] = kAnotherJob;
    rank.worker_name.clear();  // it may be one of their threads
  }
  // By whether a hidden process may have used them. What the job uses itself is no secret.
  std::array<std::set<DeviceId>, 2> used_filesystems{std::set<DeviceId>{0}};
  std::array<std::set<PeerId>, 2> used_peers{std::set<PeerId>{0}};
  for (TimeByState* table : {&ledger.stall, &ledger.checkpoint, &ledger.overhead,
                             &ledger.unexplained, &ledger.work, &ledger.file_wait_counts}) {
    const bool names_no_owner = table == &ledger.work || table == &ledger.file_wait_counts;
    for (const auto& [known, amount] : std::exchange(*table, {})) {
      Activity activity = known;
      const bool is_theirs = hidden.contains(activity.owner);
      if (is_theirs) activity.owner = kFirstStandInPid;
      const std::size_t user = is_theirs || names_no_owner ? 1 : 0;
      used_filesystems.at(user).insert(activity.filesystem);
      used_peers.at(user).insert(activity.peer);
      (*table)[activity] += amount;
    }
  }
  std::set<DeviceId>& filesystems = used_filesystems[1];
  std::set<PeerId>& peers = used_peers[1];
  for (const DeviceId filesystem : used_filesystems[0]) filesystems.erase(filesystem);
  for (const PeerId peer : used_peers[0]) peers.erase(peer);
  Placement& place = rank.placement;
  std::set<std::string> cgroups = std::exchange(place.cpu_cgroups, {place.trainers_cgroups.cpu});
  cgroups.merge(std::exchange(place.io_cgroups, {place.trainers_cgroups.io}));
  std::erase_if(cgroups, [&](const auto& path) {
    return path == place.trainers_cgroups.cpu || path == place.trainers_cgroups.io;
  });
  const auto is_their_cgroup = [&](const std::string& subject) {
    return subject.starts_with('/') && !is_within(place.trainers_cgroups.cpu, subject) &&
           std::ranges::any_of(cgroups, [&](const auto& path) { return is_within(path, subject); });
  };
  for (auto* blames : {&rank.charges, &rank.losses}) {
    for (const auto& [known, seconds] : std::exchange(*blames, {})) {
      Blame blame = known;
      const bool is_their_source =
          filesystems.contains(blame.filesystem) || peers.contains(blame.peer);
      if (is_their_source) {
        own.filesystems.erase(blame.filesystem);
        own.peers.erase(blame.peer);
        blame.source = kAnotherJob;
      }
      if (is_their_source || is_their_name(blame.subject) || is_their_cgroup(blame.subject))
        blame.subject = kAnotherJob;
      (*blames)[blame] += seconds;
    }
  }
  for (const std::string& path : cgroups) own.cgroups.erase(path);
  for (const DeviceId filesystem : filesystems) own.filesystems.erase(filesystem);
  for (const PeerId peer : peers) own.peers.erase(peer);
}

}  // namespace

void drop_predecessors(Frame& frame) {
  std::map<Tid, Nanos> started;
  for (const ThreadSample& thread : frame.threads) started[thread.tid] = thread.started;
  std::erase_if(frame.slices,
                [&](const Slice& slice) { return slice.end <= value_in(started, slice.tid); });
  if (!frame.stacks) return;
  const auto is_earlier = [&](const StackSample& one) {
    return one.time < value_in(started, one.tid);
  };
  std::erase_if(frame.stacks->samples, is_earlier);
}

void conceal_hidden(JobPeriod& job, Belongings& own) {
  const std::set<Pid> hidden = std::exchange(job.hidden, {}).value_or(std::set<Pid>());
  const auto conceal = [&](RankPeriod& rank) {
    conceal_in_hang(rank);
    if (!hidden.empty()) conceal_in_rank(hidden, rank, own);
  };
  for (auto& [pid, rank] : job.ranks) conceal(rank);
  if (job.together) conceal(*job.together);
  for (const Pid pid : hidden) {
    job.outsiders.erase(pid);
    own.outsiders.erase(pid);
  }
}

Pid OwnersView::stand_in_for(std::uint64_t id) {
  const auto [entry, is_new] = stand_ins_.try_emplace(id);
  if (is_new) entry->second.number = kFirstStandInPid + ++last_stand_in_ % kFirstStandInPid;
  entry->second.round = round_;
  return entry->second.number;
}

// A process that nobody watches is known only by these two.
bool OwnersView::is_own(const std::string& cgroup, std::optional<UserId> user,
                        const Belongings& own) const {
  const CgroupIdentity place = identify_cgroups({.cpu = cgroup});
  if (user == owner_.user && place.pod_uid.empty() && owner_.realm.empty()) return true;
  if (!place.is_slurms() && place.pod_uid.empty()) return false;
  return std::ranges::any_of(own.cgroups, [&](const std::string& path) {
    const CgroupIdentity ours = identify_cgroups({.cpu = path});
    return ours.pod_uid == place.pod_uid && ours.slurm_job == place.slurm_job &&
           ours.slurm_unique_id == place.slurm_unique_id;
  });
}

void OwnersView::conceal_disk_users(const Belongings& own, NodeCounters& node) {
  for (auto& [key, use] : std::exchange(node.io_owners, {})) {
    const auto holds_job = [&, &use = use](const auto& path) {
      return is_within(path, use.cgroup);
    };
    const bool is_told = std::ranges::any_of(own.cgroups, holds_job) || is_own(use.cgroup, {}, own);
    const std::string cgroup =
        is_told || use.cgroup.empty() ? use.cgroup : unnamed_cgroup(use.cgroup, own);
    node.io_owners[{key.disk, stand_in_for(~key.id)}] = {{}, cgroup, use.requests, use.bytes};
  }
  for (auto& [key, use] : std::exchange(node.io_submitters, {})) {
    if (is_own(use.cgroup, {}, own)) {
      node.io_submitters[key] = use;
    } else if (key.id < kFirstStandInPid && own.has(static_cast<Pid>(key.id))) {
      // The entry may have its name from an earlier process with that number.
      node.io_submitters[key] = {"a process of yours", {}, use.requests, use.bytes};
    } else {
      node.io_submitters[{key.disk, stand_in_for(key.id)}] = {
          std::string(kAnotherJob), {}, use.requests, use.bytes};
    }
  }
}

void OwnersView::conceal(const Belongings& own, NodeCounters& node) {
  if (stand_ins_.size() > kMostStandIns)
    std::erase_if(stand_ins_, [&](const auto& entry) { return entry.second.round != round_; });
  ++round_;
  if (own.processes.empty()) {  // nobody is their neighbour
    node.io_owners = node.io_submitters = {};
    node.cpu_rivals = {};
  }
  conceal_disk_users(own, node);
  for (auto& [pid, rival] : std::exchange(node.cpu_rivals, {})) {
    if ((own.has(pid) && rival.user.value_or(owner_.user) == owner_.user) ||
        is_own(rival.cgroup, rival.user, own)) {
      node.cpu_rivals[pid] = rival;
    } else {
      node.cpu_rivals[stand_in_for(pid)] = {std::string(kAnotherJob), {}, rival.sightings};
    }
  }
  // What a GPU does is what its job does.
  std::erase_if(node.gpu.devices, [](const auto& entry) { return entry.second.processes.empty(); });
  for (auto& [index, device] : node.gpu.devices) {
    for (const auto& [pid, bytes] : std::exchange(device.processes, {}))
      device.processes[own.has(pid) ? pid : stand_in_for(pid)] = own.has(pid) ? bytes : 0;
  }
  for (auto& [filesystem, daemon] : node.remote.fuse_daemons) {
    if (!own.has(daemon) && node.remote.seconds_waited_by(daemon).empty())
      daemon = stand_in_for(daemon);
  }
}

void OwnersView::conceal_holders(const Belongings& own, Blocker& blocker) {
  const auto users = std::exchange(blocker.users, {}).value_or(std::map<Pid, UserId>());
  for (const auto& [pid, name] : std::exchange(blocker.holders, {})) {
    const bool is_told = own.has(pid) || value_in(users, pid) == owner_.user;
    blocker.holders[is_told ? pid : stand_in_for(pid)] = is_told ? name : std::string(kAnotherJob);
  }
}

void OwnersView::conceal(const Belongings& own, Frame& frame) {
  conceal(own, frame.node);
  std::erase_if(frame.gpu_activity,
                [&](const auto& entry) { return !frame.node.gpu.devices.contains(entry.first); });
  for (const ThreadSample& thread : frame.threads) shown_[thread.tid] = frame.time;
  std::erase_if(shown_,
                [&](const auto& one) { return one.second < frame.time - kWakersRemembered; });
  for (auto* slices : {&frame.slices, &frame.unfinished}) {
    for (Slice& slice : *slices) {
      for (Wait& wait : slice.waits) {
        const Tid other = wait.waker() != 0 ? wait.waker() : wait.stranger();
        if (other == 0 || shown_.contains(other)) continue;
        // As if it had not been watched.
        if (wait.kind != WaitKind::socket) wait.kind = WaitKind::stranger;
        wait.who = stand_in_for(other) | (wait.kind == WaitKind::socket ? kStrangerBit : 0);
      }
    }
  }
  if (!frame.stacks || !frame.stacks->inspections) return;
  for (auto& [tid, inspection] : *frame.stacks->inspections)
    conceal_holders(own, inspection.blocker);
}

}  // namespace whystall
