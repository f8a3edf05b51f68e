#include "stall/report/job_life.h"

#include "stall/condense.h"
#include "stall/filter/job_filter.h"

namespace whystall {
namespace {

constexpr std::size_t kMostRanksOfALife = 1024;
constexpr std::size_t kTicksBetweenCompactions = 30;

// Each run has had its own start-up left out, and must not be taken for the next one's.
void add_run(RankPeriod& total, RankPeriod run) {
  run.startup_seconds.reset();
  // The fix is for the step that lost the most, and each step has limits of its own.
  if (total.lost() > run.lost()) run.placement = total.placement;
  total.append(run);
  condense_for_life(total);
}

// Also takes out of the job what its owner may not know of.
Belongings owners_belongings(JobPeriod& job) {
  Belongings own;
  own.add(job);
  conceal_hidden(job, own);
  return own;
}

}  // namespace

void JobLife::add(const JobPeriod& tick) {
  std::set<Pid> running;
  for (const auto& [pid, rank] : tick.ranks) running.insert(pid);
  if (std::ranges::none_of(running, [&](Pid pid) { return present_.ranks.contains(pid); }))
    retire_all_but({});
  latest_ = std::move(running);
  // Names are dropped as a life is compacted, and could then no longer be told from the owner's.
  const auto has_hung = [](const auto& entry) { return entry.second.last_hang != nullptr; };
  if (tick.hidden || std::ranges::any_of(tick.ranks, has_hung)) {
    JobPeriod concealed = tick;
    owners_belongings(concealed);
    present_.append(concealed);
  } else {
    present_.append(tick);
  }
  if (++ticks_ % kTicksBetweenCompactions == 0) compact();
}

void JobLife::add_evidence(const Period& tick, JobPeriod job) {
  Belongings own = owners_belongings(job);
  own.add_peers_in(tick.node.remote);
  Period seen{tick.span, tick.seconds, tick.unix_end, visible_part(tick.node, own)};
  seen.collectors = tick.collectors;
  for (const auto& [filesystem, mount] : tick.mounts) {
    if (own.filesystems.contains(filesystem))
      seen.mounts[filesystem] = visible_part(mount, filesystem, own);
  }
  seen.node.bursts.clear();
  evidence_.append_node(seen);
}

void JobLife::retire_all_but(const std::set<Pid>& running) {
  std::erase_if(present_.ranks, [&](const auto& entry) {
    const auto& [pid, rank] = entry;
    if (running.contains(pid)) return false;
    if (ended_.size() < kMostRanksOfALife || ended_.contains(rank.label)) {
      ended_[rank.label].pid = pid;
      add_run(ended_[rank.label].rank, rank);
    }
    return true;
  });
  if (!running.empty() || !present_.together) return;
  add_run(ended_together_ ? *ended_together_ : ended_together_.emplace(), *present_.together);
  present_.together.reset();
}

void JobLife::compact() {
  retire_all_but(latest_);
  condense_for_life(present_);
  condense(evidence_);
}

Period JobLife::period() const {
  JobLife all = *this;
  all.retire_all_but({});
  for (const auto& [label, ended] : all.ended_) all.present_.ranks[ended.pid].append(ended.rank);
  all.present_.together = std::move(all.ended_together_);
  Period whole = std::move(all.evidence_);
  whole.jobs[present_.identity.id] = std::move(all.present_);
  JobFilter::for_owner(present_.owner()).apply(whole);
  return whole;
}

}  // namespace whystall
