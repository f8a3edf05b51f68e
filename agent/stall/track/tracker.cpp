#include "stall/track/tracker.h"

#include <functional>

#include "base/maps.h"
#include "frame/identity.h"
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

std::vector<Job> group_into_jobs(std::vector<Rank> ranks, const TaskTable& tasks,
                                 const ProcessTree& tree) {
  std::map<std::string, Job> by_id;
  for (Rank& rank : ranks) {
    const Process& trainer = tasks.processes.at(rank.pid);
    const JobIdentity identity =
        identify_job(trainer.facts)
            .value_or(JobIdentity{process_tree_id(launcher_of(trainer, tree)), {}, {}});
    Job& job = by_id[identity.id];
    if (job.ranks.empty()) {
      job.identity = identity;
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

void Tracker::add(const Frame& frame) {
  tasks_.drop_before(released_);
  tasks_.add(frame);
  for (const auto& [id, mount] : frame.mounts) mounts_[id] = mount;

  const ProcessTree tree(tasks_);
  jobs_ = group_into_jobs(find_ranks(tasks_, tree, frame.time), tasks_, tree);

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
