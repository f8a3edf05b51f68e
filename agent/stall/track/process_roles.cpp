#include "stall/track/process_roles.h"

#include <ranges>

#include "base/maps.h"
#include "frame/identity.h"
#include "stall/track/library_threads.h"
#include "stall/track/thread_roles.h"

namespace whystall {
namespace {

// How long a new process may count as a worker that is starting. A spawned worker takes its name,
// and delivers its first batch, only after its imports.
constexpr Nanos kLongestStart = 30 * kSecond;
constexpr Nanos kLongestFork = kSecond;  // a plain fork has nothing to import

// With no loader in sight, a process needs this share of the busiest one's activity to be a rank.
// Ranks do similar work, while the shells and monitors beside them do far less.
constexpr double kComparablyBusy = 0.1;

// A process that runs or waits for input for less than this share of the time is idle. A launcher
// that only polls its children should stay below it.
constexpr double kNotIdle = 0.005;

// Even a trainer whose steps take many seconds runs for more of the time than this.
constexpr double kDormant = 0.0005;

// A child that waits for input this many times as long as it runs is taken for a hung worker. A
// rank that reads for itself would also train in between. The factor cannot be much higher: on a
// slow CPU, page faults alone take several percent of a worker's time.
constexpr Nanos kWaitsPerWork = 20;

// Any child may wake its parent once, as by saying that it has started.
constexpr std::uint64_t kFewestWakeUps = 2;

// A launcher that releases its ranks wakes them all within this time.
constexpr Nanos kAtOnce = 100 * kMillisecond;

bool keeps_waking(const Process& waker, const Process& sleeper) {
  return value_in(waker.woke, sleeper.pid).count >= kFewestWakeUps;
}

bool has_same_rank(const Process& one, const Process& other) {
  return rank_number(one.facts) == rank_number(other.facts) &&
         value_in(one.facts.environment, "LOCAL_RANK") ==
             value_in(other.facts.environment, "LOCAL_RANK");
}

class RoleFinder {
 public:
  RoleFinder(TaskTable& tasks, const ProcessTree& tree, Nanos now)
      : tasks_(tasks), tree_(tree), now_(now) {}

  std::vector<Rank> find() {
    std::vector<Rank> ranks;
    std::vector<Rank> idle;
    for (const Pid root : tree_.roots()) {
      const std::vector<Pid> family = tree_.family(root);
      for (const Pid pid : family | std::views::reverse) classify(process(pid));
      std::vector<Rank> found = evident_ranks(family);
      const bool evident = !found.empty();
      if (!evident) found = busiest_ranks(family);
      for (Rank& rank : found) {
        if (is_idle_server(rank)) continue;
        (evident || !is_idle(process(rank.pid)) ? ranks : idle).push_back(std::move(rank));
      }
    }
    // An idle process is reported only when it is all that was asked for.
    return ranks.empty() ? idle : ranks;
  }

 private:
  Process& process(Pid pid) const { return tasks_.processes.at(pid); }

  // A fork of a GPU's user inherits the open device file, but cannot use the GPU.
  bool uses_gpu(const Process& candidate) const {
    const Pid owner = tree_.owner(candidate.pid);
    return candidate.facts.holds_gpu &&
           !(candidate.leader.forked && owner != 0 && process(owner).facts.holds_gpu);
  }

  bool trains(const Process& candidate) const {
    return candidate.has_stacks && std::ranges::any_of(candidate.threads, [&](Tid tid) {
             return tasks_.threads.at(tid).code.trains();
           });
  }

  // A program that a rank has started, and that opens the GPU without training, as the compile
  // server of torch.compile does.
  bool is_helper(const Process& child, const Process& owner) const {
    return uses_gpu(owner) && !runs_owners_code(child) && has_same_rank(child, owner) &&
           !holds_trainer_.contains(child.pid) &&
           (is_launched_as_rank(owner.facts) || is_idle(child) || !is_idle(owner));
  }

  // It holds a GPU, and does nothing but ask a broker for work.
  bool is_idle_server(const Rank& rank) const {
    const Process& candidate = process(rank.pid);
    const Thread& thread = tasks_.threads.at(rank.trainer);
    return candidate.facts.holds_gpu && !rank.has_loader && !is_launched_as_rank(candidate.facts) &&
           ratio(thread.usage().ran, now_ - thread.watched_since) < kDormant &&
           thread.awaits_work();
  }

  // This tells a loader from compilers and loggers, which wake a side thread of the trainer.
  bool wakes_main_thread(const Process& child, const Process& owner) const {
    const Thread* main = find_in(tasks_.threads, owner.pid);
    return main && std::ranges::any_of(child.threads,
                                       [&](Tid tid) { return main->woken_by.contains(tid); });
  }

  // False if the child shows signs of being a trainer, or of starting others.
  bool may_serve(const Process& child, const Process& owner) const {
    if (holds_trainer_.contains(child.pid) || is_fork_server(child)) {
      return false;
    }
    if (rank_number(child.facts) != rank_number(owner.facts) && !child.facts.command.empty()) {
      return false;
    }
    return !child.facts.holds_gpu || owner.facts.holds_gpu;
  }

  bool saves(const Process& child) const {
    const Thread* thread = find_in(tasks_.threads, child.pid);
    if (!thread) return false;
    const ThreadTime time = thread->usage();
    return thread->code.writes_in(Phase::checkpoint, now_) ||
           time.bulk_writes > time.input_waits + time.ran;
  }

  bool serves_only_siblings(const Process& child, const Process& owner) const {
    return !child.woke.contains(owner.pid) && !owner.woke.contains(child.pid) &&
           std::ranges::any_of(child.woke, [&](const auto& entry) {
             const Process* woken = find_in(tasks_.processes, entry.first);
             return woken && !woken->is_outsider && tree_.owner(woken->pid) == owner.pid &&
                    keeps_waking(child, *woken);
           });
  }

  // With long steps and many workers, each worker is woken only once in a window. A child that is
  // starting does not count, since any parent may wake it with its arguments.
  bool wakes_children_in_turn(const Process& owner) const {
    const auto [known, is_new] = wakes_in_turn_.try_emplace(owner.pid);
    if (!is_new) return known->second;
    std::set<Nanos> times;
    for (const Pid pid : tree_.children(owner.pid)) {
      const Contact* contact = find_in(owner.woke, pid);
      const Thread* thread = find_in(tasks_.threads, pid);
      if (contact && thread && !thread->born_watched()) times.insert(contact->first);
    }
    return known->second = !times.empty() && *times.rbegin() - *times.begin() > kAtOnce;
  }

  bool is_worker(const Process& child, const Process& owner) const {
    if (child.leader.name == kWorkerName) return true;
    if (!may_serve(child, owner) || saves(child)) return false;
    if (owner.had_named_workers) {
      // This loader names its workers, so a child without the name can only be a new one.
      const Nanos start = child.facts.launch == Launch::plain ? kLongestFork : kLongestStart;
      return runs_owners_code(child) && now_ - child.leader.started < start;
    }
    if (serves_only_siblings(child, owner)) return false;
    // A worker that is ahead is woken by its trainer, and one that is behind wakes it.
    if (runs_owners_code(child)) {
      return owner.had_workers || keeps_waking(child, owner) || keeps_waking(owner, child) ||
             (owner.woke.contains(child.pid) && wakes_children_in_turn(owner));
    }
    // The child is another program. Waking the owner is not enough, since a launcher that reads its
    // child's log is woken too. The owner must also wake the child, or be the one with the GPU.
    return keeps_waking(child, owner) && wakes_main_thread(child, owner) &&
           (keeps_waking(owner, child) || (uses_gpu(owner) && !uses_gpu(child)));
  }

  // A job that hung before it was watched, or that crawls, shows no batch being handed over. A copy
  // of an idle process that does little but wait for input is then most likely its worker.
  bool hangs_as_worker(const Process& child, const Process& owner) const {
    const Thread* thread = find_in(tasks_.threads, child.pid);
    return thread && thread->usage().input_waits > kWaitsPerWork * thread->usage().ran &&
           runs_owners_code(child) && may_serve(child, owner) && is_idle(owner);
  }

  // Finds the owner's workers, and whether it is a launcher. Its children must be classified first.
  void classify(Process& owner) {
    bool proven = false;
    bool presumed = false;
    for (const Pid pid : tree_.children(owner.pid)) {
      owner.had_named_workers |= process(pid).leader.name == kWorkerName;
      proven |= is_worker(process(pid), owner);
      presumed |= hangs_as_worker(process(pid), owner);
    }
    // Once one child is a worker, so are all that run the owner's code, even the idle ones.
    owner.had_workers |= proven;
    bool launches = false;
    bool has_workers = false;
    for (const Pid pid : tree_.children(owner.pid)) {
      const Process& child = process(pid);
      if (is_worker(child, owner) ||
          (presumed && runs_owners_code(child) && may_serve(child, owner))) {
        workers_.insert(pid);
        has_workers = true;
      } else {
        if (is_helper(child, owner)) helpers_.insert(pid);
        launches |= holds_trainer_.contains(pid) || (uses_gpu(child) && !helpers_.contains(pid));
      }
    }
    // A child that was taken for a worker may have turned out to be a rank.
    owner.had_workers &= has_workers || !launches;
    if (owner.had_workers || has_workers || launches || trains(owner))
      holds_trainer_.insert(owner.pid);
    // Some frameworks start the other ranks from rank 0.
    const bool trains_too = trains(owner) || (uses_gpu(owner) && !is_idle(owner));
    if (launches && !has_workers && !trains_too) launchers_.insert(owner.pid);
  }

  bool serves_another(Pid pid) const {
    for (; pid != 0; pid = tree_.owner(pid)) {
      if (workers_.contains(pid) || helpers_.contains(pid)) return true;
    }
    return false;
  }

  Worker make_worker(Pid pid, Pid trainer) const {
    Worker worker;
    for (const Pid member : tree_.family(pid)) {
      const std::set<Tid>& threads = process(member).threads;
      worker.threads.insert(worker.threads.end(), threads.begin(), threads.end());
    }
    worker.loop = process(pid).threads.contains(pid) ? pid : worker.threads.front();
    if (tasks_.threads.at(worker.loop).born_watched()) {
      const Contact* delivery = find_in(process(pid).woke, trainer);
      // The start ends with the first delivery. It needs a limit too, since a worker that stays
      // ahead may not wake its trainer for hours.
      worker.starting_until =
          std::min(delivery ? delivery->first : now_, process(pid).leader.started + kLongestStart);
    }
    return worker;
  }

  Rank make_rank(Pid pid) const {
    Rank rank;
    rank.pid = pid;
    rank.number = rank_number(process(pid).facts);
    rank.processes.insert(pid);
    for (const Pid child : tree_.children(pid)) {
      if (!workers_.contains(child)) continue;
      rank.add_worker(make_worker(child, pid));
      for (const Pid member : tree_.family(child)) rank.processes.insert(member);
    }
    assign_thread_roles(rank, tasks_, now_);
    rank.has_loader = !rank.workers.empty() || process(pid).had_workers;
    return rank;
  }

  // Daemons have threads that read, and children that they exchange wake-ups with, just as a
  // trainer with a loader has. They have none of these signs.
  bool surely_trains(const Rank& rank) const {
    const Process& candidate = process(rank.pid);
    const auto has_its_code = [&](Pid pid) {
      return workers_.contains(pid) && runs_owners_code(process(pid));
    };
    // Ranks that hung before they were watched show nothing but this.
    const bool has_joined_group =
        is_launched_as_rank(candidate.facts) &&
        std::ranges::any_of(candidate.threads, [&](Tid tid) {
          return library_thread(tasks_.threads.at(tid).latest.name).phase == Phase::ranks;
        });
    return uses_gpu(candidate) || trains(candidate) || candidate.had_named_workers ||
           has_joined_group ||
           (rank.has_loader && (is_launched_as_rank(candidate.facts) ||
                                std::ranges::any_of(tree_.children(rank.pid), has_its_code)));
  }

  // The processes that surely train, or else those that have a loader. If there are any, the rest
  // of the tree is marked as bystanders, so that none is taken for a trainer after the real ones
  // have exited.
  std::vector<Rank> evident_ranks(const std::vector<Pid>& family) {
    std::vector<Rank> ranks;
    std::vector<Rank> likely;
    for (const Pid pid : family) {
      if (serves_another(pid) || launchers_.contains(pid)) continue;
      Rank rank = make_rank(pid);
      if (surely_trains(rank)) {
        ranks.push_back(std::move(rank));
      } else if ((rank.has_loader || !rank.relays.empty()) && !process(pid).is_surely_no_rank) {
        likely.push_back(std::move(rank));
      }
    }
    const bool is_sure = !ranks.empty();
    if (!is_sure) ranks = std::move(likely);
    if (ranks.empty()) return ranks;

    std::set<std::optional<std::uint32_t>> numbers;
    std::set<Pid> found;
    for (const Rank& rank : ranks) {
      numbers.insert(rank.number);
      found.insert(rank.pid);
    }
    for (const Pid pid : family) {
      if (found.contains(pid)) continue;
      const auto number = rank_number(process(pid).facts);
      const bool is_further_rank = number && is_launched_as_rank(process(pid).facts) &&
                                   !is_idle(process(pid)) && numbers.insert(number).second;
      if (is_further_rank) ranks.push_back(make_rank(pid));
      process(pid).bystander = !is_further_rank;
      // A copy of a rank's launcher may be a rank that has yet to show it.
      process(pid).is_surely_no_rank |= is_sure && !runs_owners_code(process(pid));
    }
    return ranks;
  }

  Nanos activity(const Process& candidate) const {
    const Thread* main = find_in(tasks_.threads, candidate.pid);
    return main ? main->usage().ran + main->usage().input_waits : 0;
  }

  bool is_idle(const Process& candidate) const {
    const Thread* main = find_in(tasks_.threads, candidate.pid);
    return !main || ratio(activity(candidate), now_ - main->watched_since) < kNotIdle;
  }

  // With no loader in sight, a trainer does its own reading: take those that do any work.
  std::vector<Rank> busiest_ranks(std::vector<Pid> family) const {
    std::erase_if(family, [&](Pid pid) { return process(pid).bystander; });
    Nanos most = 0;
    for (const Pid pid : family) most = std::max(most, activity(process(pid)));
    std::vector<Rank> ranks;
    for (const Pid pid : family) {
      const bool numbered = is_launched_as_rank(process(pid).facts);
      if (most == 0 ? ranks.empty()
                    : ratio(activity(process(pid)), most) >= kComparablyBusy ||
                          (numbered && !is_idle(process(pid)))) {
        ranks.push_back(make_rank(pid));
      }
    }
    return ranks;
  }

  TaskTable& tasks_;
  const ProcessTree& tree_;
  Nanos now_;
  std::set<Pid> workers_;
  std::set<Pid> helpers_;
  std::set<Pid> launchers_;
  std::set<Pid> holds_trainer_;  // trainers, and the processes above them
  mutable std::map<Pid, bool> wakes_in_turn_;
};

}  // namespace

std::vector<Rank> find_ranks(TaskTable& tasks, const ProcessTree& tree, Nanos now) {
  return RoleFinder(tasks, tree, now).find();
}

}  // namespace whystall
