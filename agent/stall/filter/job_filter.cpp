#include "stall/filter/job_filter.h"

#include "base/maps.h"

namespace whystall {
void JobFilter::note_belongings(const Frame& frame) {
  own_.processes = admission_.admitted();
  own_.outsiders = admission_.outsiders();
  own_.threads.clear();
  own_.cgroups.clear();
  own_.network_namespaces.clear();
  for (const ThreadSample& thread : frame.threads) {
    // What another job uses stays its own, even while this one waits for it.
    if (!own_.has(thread.pid) || admission_.is_another_job(thread.pid)) continue;
    own_.threads.insert(thread.tid);
    const ProcessFacts* facts =
        thread.tid == thread.pid ? admission_.facts_of(thread.pid) : nullptr;
    if (!facts) continue;
    const CgroupPaths& paths = facts->cgroups;
    own_.cgroups.insert({paths.cpu, paths.memory, paths.io, paths.unified});
    own_.mount_namespaces.insert(facts->mount_namespace.value_or(kHostMounts));
    own_.network_namespaces.insert(facts->network_namespace.value_or(kHostNetns));
  }
  for (const auto* slices : {&frame.slices, &frame.unfinished}) {
    for (const Slice& slice : *slices) {
      if (!own_.threads.contains(slice.tid)) continue;
      for (const Wait& wait : slice.waits) {
        if (is_file_wait(wait.kind)) own_.filesystems.insert(wait.who);
      }
    }
  }
  std::erase_if(own_.peers, [&](PeerId id) { return !frame.node.remote.peers.contains(id); });
  own_.add_peers_in(frame.node.remote);
}

// The kernel reports as rivals for a CPU only the threads that it does not watch.
void JobFilter::add_watched_rivals(const Frame& frame, NodeCounters& node) const {
  std::map<Tid, bool> wants_cpu;
  for (const Slice& slice : frame.unfinished) wants_cpu[slice.tid] = slice.waits.empty();
  for (const ThreadSample& thread : frame.threads) {
    if (own_.has(thread.pid) || !value_in(wants_cpu, thread.tid)) continue;
    CpuRival& rival = node.cpu_rivals[thread.pid];
    if (rival.sightings++ == 0) rival.name = thread.name;
    if (const ProcessFacts* facts = admission_.facts_of(thread.pid)) {
      rival.cgroup = facts->cgroups.cpu;
      rival.user = facts->user;
      rival.cpus = facts->cpus;
    }
  }
}

Frame JobFilter::visible_frame(const Frame& frame, const std::set<Pid>& news) {
  Frame kept;
  kept.time = frame.time;
  kept.unix_time = frame.unix_time;
  kept.collectors = frame.collectors;
  kept.gpu_activity = frame.gpu_activity;
  kept.rdma_samples = frame.rdma_samples;

  std::set<Tid> shown;
  std::set<Tid> of_jobs;
  for (const ThreadSample& thread : frame.threads) {
    if (!own_.has(thread.pid)) continue;
    kept.threads.push_back(thread);
    shown.insert(thread.tid);
    if (own_.processes.contains(thread.pid)) of_jobs.insert(thread.tid);
    if (own_.outsiders.contains(thread.pid)) kept.threads.back().outside = true;
  }
  const auto is_own = [&](const Slice& slice) { return shown.contains(slice.tid); };
  std::ranges::copy_if(frame.slices, std::back_inserter(kept.slices), is_own);
  std::ranges::copy_if(frame.unfinished, std::back_inserter(kept.unfinished), is_own);
  if (frame.stacks) kept.stacks = only_of(*frame.stacks, of_jobs, own_.processes);
  for (const Pid pid : news) {
    const ProcessFacts* facts = admission_.facts_of(pid);
    if (!facts) continue;
    kept.processes[pid] = own_.processes.contains(pid) ? *facts : visible_part_of_outsider(*facts);
    // Without its user, no owner's filter takes it for a service later.
    if (own_.outsiders.contains(pid) && is_service(kept.processes[pid]) &&
        (admission_.is_another_job(pid) || !is_service(*facts)))
      kept.processes[pid].user.reset();
  }

  for (const auto& [filesystem, mount] : frame.mounts) mounts_[filesystem] = mount;
  for (const DeviceId filesystem : own_.filesystems) {
    const Mount* mount = find_in(mounts_, filesystem);
    // Once the job has ended, its name for the mount is no longer told.
    if (!mount || (own_.processes.empty() && told_mounts_.contains(filesystem))) continue;
    const Mount seen = visible_part(*mount, filesystem, own_);
    if (std::exchange(told_mounts_[filesystem], seen) != seen) kept.mounts[filesystem] = seen;
  }

  kept.node = visible_part(frame.node, own_);
  late_entries_.rebase(before_, kept.node);
  add_watched_rivals(frame, kept.node);
  return kept;
}

void JobFilter::apply(Frame& frame) {
  if (admission_.is_open()) return;
  if (owners_view_) drop_predecessors(frame);
  const std::set<Pid> news = admission_.follow(frame);
  has_matched_ |= !admission_.admitted().empty();
  note_belongings(frame);
  Frame kept = visible_frame(frame, news);
  if (owners_view_) {
    owners_view_->conceal(own_, kept);
  } else {
    for (const Period& tick : blames_.add(kept)) neighbours_.note_blamed(tick);
    neighbours_.conceal(own_, kept.node);
  }
  before_ = std::move(frame.node);
  frame = std::move(kept);
}

void JobFilter::apply(Period& digest) {
  if (admission_.is_open()) return;
  Period kept{.span = digest.span,
              .seconds = digest.seconds,
              .unix_end = digest.unix_end,
              .collectors = digest.collectors};
  Belongings own;
  for (auto& [id, job] : digest.jobs) {
    const auto is_left_out = [&, &job = job](const auto& entry) {
      return !admission_.covers(job, entry.second, digest.span.end);
    };
    if (std::erase_if(job.ranks, is_left_out) > 0) job.together.reset();
    if (job.ranks.empty()) continue;
    has_matched_ = true;
    own.add(job);
    if (owners_view_) conceal_hidden(job, own);
    kept.jobs[id] = std::move(job);
  }
  own.add_peers_in(digest.node.remote);
  for (const auto& [filesystem, mount] : digest.mounts) {
    if (own.filesystems.contains(filesystem))
      kept.mounts[filesystem] = visible_part(mount, filesystem, own);
  }
  kept.node = visible_part(digest.node, own);
  if (owners_view_) {
    owners_view_->conceal(own, kept.node);
  } else {
    neighbours_.note_blamed(kept);
    neighbours_.conceal(own, kept.node);
  }
  digest = std::move(kept);
}

}  // namespace whystall
