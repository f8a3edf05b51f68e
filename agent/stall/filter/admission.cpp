#include "stall/filter/admission.h"

#include "base/maps.h"
#include "frame/job_names.h"
#include "frame/matching.h"
#include "frame/namesakes.h"

namespace whystall {
namespace {

// In one frame. A process of another job comes in only if it holds the selected ones up.
constexpr Nanos kWaitWorthAName = 20 * kMillisecond;

}  // namespace

const ProcessFacts* Admission::facts_of(Pid pid) const { return find_in(facts_, pid); }

bool Admission::has_pid(Pid pid, Nanos time) const {
  return is_selected(selection_, pid, nullptr) && value_in(meaning_.started, pid) <= time;
}

bool Admission::is_named(const ThreadSample& thread, Nanos time) const {
  const ProcessFacts* facts = thread.tid == thread.pid ? facts_of(thread.pid) : nullptr;
  // A selected parent, such as a shell, need not be in the frames itself.
  return takes_all_ || has_pid(thread.tid, time) || has_pid(thread.parent_pid, time) ||
         (facts && is_selected({.jobs = selection_.jobs, .cgroups = selection_.cgroups}, 0, facts));
}

bool Admission::covers(const JobPeriod& job, const RankPeriod& rank, Nanos time) const {
  if (owner_) return job.owner() == *owner_;
  const PlaceInJob part{identify_cgroups(rank.placement.trainers_cgroups).slurm_step,
                        rank.placement.pod.value_or(job.identity.pod.name)};
  const auto is_its_name = [&](const std::string& name) {
    const UserId* user = find_in(meaning_.users, name);
    return exact_name(name, job.identity, part) && (!user || *user == job.user);
  };
  // A namesake is among the processes that the agent has found, but has another ID here.
  const auto is_meant = [&](const auto& entry) { return entry.second == job.user; };
  const bool may_be_by_pid = meaning_.users.size() < selection_.jobs.size() ||
                             meaning_.users.empty() ||
                             std::ranges::any_of(meaning_.users, is_meant);
  const ProcessFacts facts{.cgroups = rank.placement.trainers_cgroups};
  return std::ranges::any_of(selection_.jobs, is_its_name) ||
         is_selected({.cgroups = selection_.cgroups}, 0, &facts) ||
         (may_be_by_pid &&
          std::ranges::any_of(rank.placement.lineage, [&](Pid pid) { return has_pid(pid, time); }));
}

// The processes that have the name of a selected job, but are of another user than that job.
std::set<Pid> Admission::namesakes_in(const Frame& frame) const {
  if (selection_.jobs.empty()) return {};
  std::vector<NameClaim> claims;
  for (const ThreadSample& thread : frame.threads) {
    const ProcessFacts* facts = thread.tid == thread.pid ? facts_of(thread.pid) : nullptr;
    if (!facts) continue;
    for (const std::string& name : selected_jobs_of(selection_, 0, facts))
      claims.push_back({name, &thread, facts});
  }
  return find_namesakes(std::move(claims), meaning_.users);
}

void Admission::admit(const Frame& frame, std::set<Pid>& news) {
  const std::set<Pid> namesakes = namesakes_in(frame);
  for (const ThreadSample* thread : threads_by_age(frame)) {
    if (thread->is_outsider()) {
      if (takes_all_) outsiders_.insert(thread->pid);
    } else if (!admitted_.contains(thread->pid) &&
               (admitted_.contains(thread->parent_pid) ||
                (!namesakes.contains(thread->pid) && is_named(*thread, frame.time)))) {
      admitted_.insert(thread->pid);
      news.insert(thread->pid);
    }
  }
}

// A number that is used again comes with new facts.
void Admission::admit_owned(const Frame& frame, std::set<Pid>& news) {
  std::set<Pid> daemons;
  for (const auto& [filesystem, daemon] : frame.node.remote.fuse_daemons) daemons.insert(daemon);
  for (const Pid pid : news) {
    admitted_.erase(pid);
    if (!may_be_told(pid) && !daemons.contains(pid)) outsiders_.erase(pid);
  }
  for (const ThreadSample& thread : frame.threads) {
    if (thread.is_outsider() || admitted_.contains(thread.pid)) continue;
    outsiders_.erase(thread.pid);
    const ProcessFacts* facts = facts_of(thread.pid);
    if (!facts || !owner_.value().owns(*facts)) continue;
    admitted_.insert(thread.pid);
    news.insert(thread.pid);
  }
}

bool Admission::may_be_told(Pid outsider) const {
  const ProcessFacts* facts = facts_of(outsider);
  return !owner_ || (facts && owner_->may_know_of(*facts));
}

void Admission::forget_absent(const Frame& frame) {
  std::set<Pid> present;
  for (const ThreadSample& thread : frame.threads) present.insert(thread.pid);
  std::erase_if(admitted_, [&](Pid pid) { return !present.contains(pid); });
  std::erase_if(outsiders_,
                [&](Pid pid) { return !present.contains(pid) || admitted_.contains(pid); });
  std::erase_if(facts_, [&](const auto& entry) { return !present.contains(entry.first); });
}

// A shared server is also woken by its other clients, so from an outsider the search goes on only
// to processes that are of no job.
void Admission::admit_outsiders(const Frame& frame, std::set<Pid>& news) {
  std::map<Tid, const ThreadSample*> by_tid;
  for (const ThreadSample& thread : frame.threads) by_tid[thread.tid] = &thread;
  std::map<Pid, Nanos> waited_for;
  const auto admit_for = [&](Pid sleeper, const ThreadSample& waker, Nanos slept) {
    const bool is_needed =
        waker.is_outsider()
            ? admitted_.contains(sleeper) ||
                  (outsiders_.contains(sleeper) && !of_other_jobs_.contains(sleeper))
            : admitted_.contains(sleeper) && (waited_for[waker.pid] += slept) >= kWaitWorthAName;
    if (is_needed && outsiders_.insert(waker.pid).second) news.insert(waker.pid);
  };
  for (const Slice& slice : frame.slices) {
    const ThreadSample* sleeper = value_in(by_tid, slice.tid);
    if (!sleeper) continue;
    for (const Wait& wait : slice.waits) {
      const Tid tid = is_file_wait(wait.kind) ? value_in(frame.node.remote.fuse_daemons, wait.who)
                                              : wait.waker();
      const ThreadSample* waker = value_in(by_tid, tid);
      if (!waker || admitted_.contains(waker->pid)) continue;
      // Whoever may use a mount may know what holds up its daemon.
      if (!owner_ || (waker->is_outsider() && (is_file_wait(wait.kind) || may_be_told(waker->pid))))
        admit_for(sleeper->pid, *waker, wait.slept);
    }
  }
  of_other_jobs_.clear();
  for (const ThreadSample& thread : frame.threads) {
    if (!thread.is_outsider() && outsiders_.contains(thread.pid)) of_other_jobs_.insert(thread.pid);
  }
}

std::set<Pid> Admission::follow(const Frame& frame) {
  std::set<Pid> news;
  for (const auto& [pid, facts] : frame.processes) {
    facts_[pid] = facts;
    news.insert(pid);
  }
  owner_ ? admit_owned(frame, news) : admit(frame, news);
  forget_absent(frame);
  admit_outsiders(frame, news);
  std::erase_if(news,
                [&](Pid pid) { return !admitted_.contains(pid) && !outsiders_.contains(pid); });
  return news;
}

}  // namespace whystall
