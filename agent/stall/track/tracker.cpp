#include "stall/track/tracker.h"

#include <functional>

#include "base/maps.h"
#include "frame/identity.h"
#include "frame/namesakes.h"
#include "stall/track/library_threads.h"
#include "stall/track/process_roles.h"

namespace whystall {
namespace {

// The process that started all of a job's ranks, or the trainer itself if it is alone.
Pid launcher_of(const Process& trainer, const ProcessTree& tree) {
  const Pid owner = tree.owner(trainer.pid);
  if (is_launched_as_rank(trainer.facts) || trainer.facts.launch == Launch::spawn) {
    return owner != 0 ? owner : trainer.leader.parent_pid;
  }
  return owner != 0 && trainer.leader.forked ? owner : trainer.pid;
}

// Gives each rank a label that no other has. Ranks that set RANK only after they start all show the
// number that they inherited, so a number that several have is dropped.
void label_ranks(Job& job, TaskTable& tasks) {
  const auto lives = [&](const Rank& rank) {
    return !tasks.threads.at(rank.trainer).latest.exited;
  };
  std::multiset<std::optional<std::uint32_t>> numbers;
  for (const Rank& rank : job.ranks) {
    if (lives(rank)) numbers.insert(rank.number);
  }
  std::set<std::uint32_t> taken;
  for (Rank& rank : job.ranks) {
    if (numbers.count(rank.number) > 1) rank.number.reset();
    if (rank.number) taken.insert(rank.label = *rank.number);
  }
  std::vector<Rank*> unlabelled;
  for (Rank& rank : job.ranks) {
    if (rank.number) continue;
    const auto kept = tasks.processes.at(rank.pid).rank_label;
    if (kept && taken.insert(*kept).second) {
      rank.label = *kept;
    } else {
      unlabelled.push_back(&rank);
    }
  }
  for (Rank* rank : unlabelled) {
    while (!taken.insert(rank->label).second) ++rank->label;
    tasks.processes.at(rank->pid).rank_label = rank->label;
  }
}

// A job's ID can cover runs that have nothing to do with each other, as in a sweep under Slurm.
bool is_in_lockstep(const Rank& rank, const TaskTable& tasks) {
  const Process& process = tasks.processes.at(rank.pid);
  return is_launched_as_rank(process.facts) || std::ranges::any_of(process.threads, [&](Tid tid) {
           const Thread& thread = tasks.threads.at(tid);
           return library_thread(thread.latest.name).phase == Phase::ranks ||
                  thread.code.has_been_in(Phase::ranks);
         });
}

// From the arrival of the first batch until Python begins to shut down.
std::optional<Span> training_span(const Rank& rank, const TaskTable& tasks) {
  const Process& process = tasks.processes.at(rank.pid);
  const Thread& trainer = tasks.threads.at(rank.trainer);
  if (process.launched == 0) return std::nullopt;
  Nanos first = trainer.code.first_step();
  for (const Worker& worker : rank.workers) {
    const Pid pid = tasks.threads.at(worker.loop).latest.pid;
    const Contact* delivery = find_in(tasks.processes.at(pid).woke, rank.pid);
    if (delivery && (first == 0 || delivery->first < first)) first = delivery->first;
  }
  if (process.first_batch == 0 && first == 0) return std::nullopt;
  const bool has_ended = trainer.latest.exited != 0 && trainer.is_clocked;
  return Span{process.first_batch != 0 ? process.first_batch : first,
              has_ended ? trainer.code.last_in_python() : kAllTime.end};
}

// Ranks that only share the ID of another user's job make a job of their own.
std::map<Pid, JobIdentity> identities_of(const std::vector<Rank>& ranks, const TaskTable& tasks,
                                         const ProcessTree& tree) {
  std::map<Pid, JobIdentity> identities;
  std::vector<NameClaim> claims;
  const auto by_launcher = [&](const Process& trainer) {
    return identify_tree(launcher_of(trainer, tree), trainer.facts);
  };
  for (const Rank& rank : ranks) {
    const Process& trainer = tasks.processes.at(rank.pid);
    const auto named = identify_job(trainer.facts);
    identities[rank.pid] = named.value_or(by_launcher(trainer));
    if (named) claims.push_back({named->id, &trainer.leader, &trainer.facts});
  }
  for (const Pid pid : find_namesakes(std::move(claims)))
    identities[pid] = by_launcher(tasks.processes.at(pid));
  // Nor is a pod that has the same user's number a part of a job on the host, or of another
  // tenant's.
  std::map<std::string, std::pair<Nanos, std::optional<std::string>>> first_realms;
  for (const auto& [pid, identity] : identities) {
    const std::pair claim(tasks.processes.at(pid).leader.started, identity.realm);
    auto& first = first_realms.try_emplace(identity.id, claim).first->second;
    first = std::min(first, claim);
  }
  for (auto& [pid, identity] : identities) {
    if (identity.realm != first_realms.at(identity.id).second)
      identity = by_launcher(tasks.processes.at(pid));
  }
  return identities;
}

std::vector<Job> group_into_jobs(std::vector<Rank> ranks, const TaskTable& tasks,
                                 const ProcessTree& tree) {
  const auto identities = identities_of(ranks, tasks, tree);
  std::map<std::string, Job> by_id;
  for (Rank& rank : ranks) {
    const Process& trainer = tasks.processes.at(rank.pid);
    const JobIdentity& identity = identities.at(rank.pid);
    Job& job = by_id[identity.id];
    if (job.ranks.empty()) {
      job.identity = identity;
      job.user = trainer.facts.user.value_or(0);
      job.command = trainer.facts.command.empty() ? trainer.leader.name : trainer.facts.command;
    }
    for (const Pid pid : tree.family(rank.pid)) job.processes.insert(pid);
    job.ranks.push_back(std::move(rank));
  }

  std::vector<Job> jobs;
  for (auto& [id, job] : by_id) {
    // If some ranks have a loader, a GPU or a rank number, those with none are only their helpers.
    const auto is_evident = [&](const Rank& rank) {
      const Process& process = tasks.processes.at(rank.pid);
      return rank.has_loader || process.facts.holds_gpu || is_launched_as_rank(process.facts) ||
             tasks.threads.at(rank.trainer).code.trains();
    };
    if (std::ranges::any_of(job.ranks, is_evident)) {
      std::erase_if(job.ranks, std::not_fn(is_evident));
    }
    jobs.push_back(std::move(job));
  }
  return jobs;
}

}  // namespace

// The analysis of a rank takes far more time and memory than that of a thread.
void Tracker::keep_fair_part_of_ranks(Nanos now) {
  constexpr std::size_t kMostRanks = 256;
  std::vector<std::pair<Job*, const Rank*>> ranks;
  for (Job& job : jobs_) {
    for (const Rank& rank : job.ranks) ranks.emplace_back(&job, &rank);
  }
  jobs_left_out_ = 0;
  if (ranks.size() <= kMostRanks) return;
  std::ranges::stable_sort(ranks, {}, [&](const auto& one) {
    const ThreadSample& trainer = tasks_.threads.at(one.second->trainer).latest;
    return std::pair(trainer.exited != 0 && trainer.exited < now - 2 * kSecond, trainer.started);
  });
  std::vector<Claim> claims;
  claims.reserve(ranks.size());
  for (const auto& [job, rank] : ranks) claims.push_back({{job->user, job->identity.id}});
  const std::vector<bool> granted = grant_fairly(kMostRanks, claims);
  std::set<Pid> kept;
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    if (granted[i]) kept.insert(ranks[i].second->pid);
  }
  for (Job& job : jobs_) {
    job.has_ranks_left_out =
        std::erase_if(job.ranks, [&](const Rank& rank) { return !kept.contains(rank.pid); }) > 0;
  }
  jobs_left_out_ = std::erase_if(jobs_, [](const Job& job) { return job.ranks.empty(); });
}

bool Tracker::is_of_another(const Job& job, Pid pid) const {
  return !job.processes.contains(pid) && std::ranges::any_of(jobs_, [&](const Job& other) {
    return other.processes.contains(pid);
  });
}

void Tracker::add(const Frame& frame) {
  tasks_.drop_before(released_);
  tasks_.add(frame);
  for (const auto& [id, mount] : frame.mounts) mounts_[id] = mount;

  const ProcessTree tree(tasks_);
  jobs_ = group_into_jobs(find_ranks(tasks_, tree, frame.time), tasks_, tree);
  keep_fair_part_of_ranks(frame.time);

  for (Job& job : jobs_) {
    label_ranks(job, tasks_);
    for (Rank& rank : job.ranks) {
      rank.in_lockstep = is_in_lockstep(rank, tasks_);
      rank.training = training_span(rank, tasks_);
      if (rank.training) tasks_.processes.at(rank.pid).first_batch = rank.training->start;
    }
  }
}

}  // namespace whystall
