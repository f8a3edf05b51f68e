#include "stall/hangs/stuck_threads.h"

#include <fmt/format.h>

#include "base/maps.h"
#include "base/units.h"
#include "frame/owner.h"
#include "stall/verdict/code.h"

namespace whystall {
namespace {

using Kind = Blocker::Kind;

constexpr std::size_t kMostGroups = 16;

// How likely a wait is to be the root of a hang, and not its result.
enum class Suspicion : std::uint8_t { none, odd_rank, endless, held };

struct WaitFinding {
  std::string waits_for;
  Suspicion suspicion = Suspicion::none;
  std::string advice;
  std::string subject;
};

std::string holders_of(const Blocker& blocker, std::string_view verb) {
  std::vector<std::string> names;
  names.reserve(blocker.holders.size());
  for (const auto& [pid, name] : blocker.holders) names.push_back(process_phrase(name, pid));
  return names.empty() ? "" : fmt::format(", {} {}", verb, format_list(names, names.size()));
}

WaitFinding on_lock(const Thread& thread) {
  const StackMeaning* stack = thread.code.latest();
  if (!stack || stack->ends_in_queue()) return {"a queue, an event or another thread"};
  if (!thread.latest.forked) {
    return {"a lock that no running thread holds", Suspicion::endless,
            "find the thread that took that lock, and release it on every path"};
  }
  return {"a lock that no running thread holds, perhaps one that was held at the fork",
          Suspicion::endless,
          "make that lock in each worker, or start workers with multiprocessing_context='spawn'"};
}

WaitFinding finding_of(const Thread& thread, const Blocker* blocker) {
  if (!blocker) return {};
  switch (blocker->kind) {
    case Kind::lock:
      return on_lock(thread);
    case Kind::file_lock:
      return {fmt::format("a lock on {}{}", blocker->object, holders_of(*blocker, "held by")),
              Suspicion::held,
              "end the process that holds the lock, or give this job a file of its own",
              blocker->object};
    case Kind::full_pipe:
      return {fmt::format("room in a full pipe ({}){}", blocker->object,
                          holders_of(*blocker, "whose reading end is held by")),
              Suspicion::held, "have the pipe read, or send that output to a file",
              blocker->object};
    case Kind::empty_pipe:
      return {fmt::format("data from a pipe ({}){}", blocker->object,
                          holders_of(*blocker, "whose writing end is held by"))};
    case Kind::child:
      return {"a child process to end"};
    case Kind::clock:
      if (!is_endless(*blocker)) return {"the clock, again and again"};
      return {"the clock, for minutes or more", Suspicion::endless, "remove or shorten that sleep"};
    case Kind::stopped:
      return {"SIGCONT, since it is stopped", Suspicion::held,
              "continue that process with kill -CONT, or end its debugger"};
    case Kind::other:
      break;
  }
  return {"a pipe, a socket or a terminal"};
}

std::string_view advice_for(Reason reason) {
  if (reason == Reason::in_loader) {
    return "restart the job; if its workers are idle, a batch was lost on its way, as when "
           "/dev/shm "
           "is full, and the job's error output says so";
  }
  if (reason == Reason::in_collective)
    return "restart the job, and make every rank call the same collectives in the same order";
  return "restart the job, and give that wait a time-out";
}

class HangDescriber {
 public:
  HangDescriber(const TaskTable& tasks, Hang& hang) : tasks_(tasks), hang_(hang) {}

  void add_trainer(const Standing& standing) {
    const Thread& thread = tasks_.threads.at(standing.rank->trainer);
    WaitFinding finding = finding_of(thread, blocker_of(thread));
    if (standing.place == Reason::in_collective) finding = {"the other ranks"};
    if (standing.place == Reason::in_loader && finding.suspicion == Suspicion::none)
      finding = {"a batch"};
    Group& group = add("trainer", thread, std::move(finding));
    group.awaits_ranks = standing.place == Reason::in_collective;
    group.threads.ranks.insert(standing.rank->label);
  }

  void add_loader(const Rank& rank) {
    for (const Worker& worker : rank.workers) {
      const Thread& loop = tasks_.threads.at(worker.loop);
      if (loop.latest.exited != 0) continue;
      WaitFinding finding = finding_of(loop, blocker_of(loop));
      const StackMeaning* stack = loop.code.latest();
      if (stack && stack->ends_in_queue() && !stack->has(Clue::makes_own_batch))
        finding = {std::string(kAwaitsWork)};
      add("worker", loop, std::move(finding));
    }
  }

  // Most other threads are idle whether the job hangs or not.
  void add_suspects(const Job& job) {
    for (const Pid pid : job.processes) {
      for (const Tid tid : tasks_.processes.at(pid).threads) {
        const Thread& thread = tasks_.threads.at(tid);
        if (told_.contains(tid) || thread.latest.exited != 0) continue;
        WaitFinding finding = finding_of(thread, blocker_of(thread));
        const StackMeaning* stack = thread.code.latest();
        const bool is_own_wait = stack && stack->top && stack->top->known->function.is_users();
        if (finding.suspicion == Suspicion::held ||
            (finding.suspicion == Suspicion::endless && is_own_wait))
          add(tid == pid ? "process" : "thread", thread, std::move(finding));
      }
    }
  }

  // The ranks that the others wait for, or else the smallest group if there is one.
  void mark_odd_ranks() {
    std::vector<Group*> trainers;
    for (auto& [key, group] : groups_) {
      if (!group.threads.ranks.empty()) trainers.push_back(&group);
    }
    if (trainers.size() < 2) return;
    const auto standing = [](const Group* group) {
      return std::pair(group->awaits_ranks, group->threads.ranks.size());
    };
    std::ranges::sort(trainers, {}, standing);
    for (Group* group : trainers) {
      group->threads.is_odd = trainers.back()->awaits_ranks && !trainers.front()->awaits_ranks
                                  ? !group->awaits_ranks
                                  : standing(group) < standing(trainers.back());
      if (!group->threads.is_odd) continue;
      group->finding.suspicion = std::max(group->finding.suspicion, Suspicion::odd_rank);
      if (hang_.subject.empty())
        hang_.subject = fmt::format("rank {}", *group->threads.ranks.begin());
    }
  }

  void finish() {
    std::vector<Group*> groups;
    groups.reserve(groups_.size());
    for (auto& [key, group] : groups_) groups.push_back(&group);
    std::ranges::stable_sort(groups, std::greater{}, [](const Group* group) {
      return std::pair(group->finding.suspicion, !group->threads.ranks.empty());
    });
    groups.resize(std::min(groups.size(), kMostGroups));
    const WaitFinding& first = groups.at(0)->finding;
    if (hang_.subject.empty()) hang_.subject = first.subject;
    hang_.advice = first.advice.empty() ? advice_for(hang_.reason) : first.advice;
    for (Group* group : groups) hang_.threads.push_back(std::move(group->threads));
  }

 private:
  struct Group {
    StuckThreads threads;
    WaitFinding finding;
    bool awaits_ranks = false;
  };

  const Blocker* blocker_of(const Thread& thread) const {
    return blocker_since(thread, hang_.span.start);
  }

  void note_other_users(const Thread& thread) {
    const Blocker* blocker = blocker_of(thread);
    if (!blocker || !blocker->users) return;
    for (const auto& [pid, user] : *blocker->users) {
      if (user == tasks_.processes.at(thread.latest.pid).facts.user) continue;
      (hang_.others ? *hang_.others : hang_.others.emplace())
          .insert(process_phrase(value_in(blocker->holders, pid), pid));
    }
  }

  Group& add(std::string_view role, const Thread& thread, WaitFinding finding) {
    told_.insert(thread.latest.tid);
    note_other_users(thread);
    const StackMeaning* stack = thread.code.latest();
    Group& group = groups_[{role, stack ? stack->hash() : 0, finding.waits_for}];
    if (group.threads.pids.empty()) {
      group.threads = {.role = std::string(role),
                       .waits_for = finding.waits_for,
                       .stack = lines_from(stack ? stack->top : nullptr)};
      group.finding = std::move(finding);
    }
    group.threads.pids.insert(thread.latest.pid);
    return group;
  }

  const TaskTable& tasks_;
  Hang& hang_;
  std::map<std::tuple<std::string_view, std::uint64_t, std::string>, Group> groups_;
  std::set<Tid> told_;
};

}  // namespace

void describe_hang(const TaskTable& tasks, const Job& job, const std::vector<Standing>& ranks,
                   Hang& hang) {
  HangDescriber describer(tasks, hang);
  for (const Standing& standing : ranks) {
    describer.add_trainer(standing);
    if (standing.place == Reason::in_loader) describer.add_loader(*standing.rank);
  }
  describer.add_suspects(job);
  describer.mark_odd_ranks();
  describer.finish();
}

}  // namespace whystall
