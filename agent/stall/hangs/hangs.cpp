#include "stall/hangs/hangs.h"

#include "base/maps.h"
#include "base/text.h"
#include "stall/hangs/stuck_threads.h"

namespace whystall {
namespace {

constexpr Nanos kPatienceWithUnseenWork = 300 * kSecond;

bool has_ranks_elsewhere(const TaskTable& tasks, const Job& job, std::size_t here) {
  std::size_t most = 0;
  for (const Rank& rank : job.ranks) {
    const auto& environment = tasks.processes.at(rank.pid).facts.environment;
    for (const char* name : {"WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_NTASKS"})
      most = std::max(most, parse_number<std::size_t>(value_in(environment, name)).value_or(0));
  }
  return most > here || here == 1;
}

// A long native call looks the same as a spin in a collective, if it is not where the others are.
bool one_may_compute(const TaskTable& tasks, const Job& job) {
  std::set<std::uint64_t> stacks;
  for (const Rank& rank : job.ranks) {
    const StackMeaning* stack = tasks.threads.at(rank.trainer).code.latest();
    if (stack && tasks.processes.at(rank.pid).has_cuda_context) stacks.insert(stack->hash());
  }
  return stacks.size() > 1;
}

std::optional<Hang> find_hang(const Tracker& tracker, const Job& job, const Period& latest) {
  const TaskTable& tasks = tracker.tasks();
  const Nanos now = latest.span.end;
  std::vector<Standing> standing;
  std::size_t living = 0;
  for (const Rank& rank : job.ranks) {
    living += tasks.threads.at(rank.trainer).latest.exited == 0 ? 1U : 0U;
    if (const auto one = judge_standing(tracker, job, rank, latest)) standing.push_back(*one);
  }
  const auto is_overdue = [&](const Standing& one) { return now - one.since >= one.patience; };
  const auto awaits_ranks = [](const Standing& one) { return one.place == Reason::in_collective; };
  const auto is_culprit = [&](const Standing& one) {
    return is_overdue(one) && !awaits_ranks(one) &&
           (!one.may_be_meant || std::ranges::any_of(standing, awaits_ranks));
  };
  auto culprit = std::ranges::find_if(standing, is_culprit);
  if (culprit == standing.end()) {
    if (standing.size() != living || standing.empty() ||
        !std::ranges::all_of(standing, awaits_ranks) ||
        !std::ranges::all_of(standing, is_overdue)) {
      return std::nullopt;
    }
    culprit = std::ranges::max_element(standing, {}, &Standing::since);
    if ((has_ranks_elsewhere(tasks, job, living) || one_may_compute(tasks, job)) &&
        now - culprit->since < kPatienceWithUnseenWork)
      return std::nullopt;
  }

  const bool holds_up_ranks =
      culprit->place == Reason::elsewhere && std::ranges::any_of(standing, awaits_ranks);
  Hang hang{.reason = holds_up_ranks ? Reason::in_collective : culprit->place,
            .span = {culprit->since, now},
            .unix_start = latest.unix_end - (now - culprit->since),
            .is_lower_bound = culprit->is_lower_bound};
  if (const auto pace = tasks.threads.at(culprit->rank->trainer).steps.pace())
    hang.usual_step = to_seconds(pace->mean);
  hang.is_sure = !awaits_ranks(*culprit) &&
                 (hang.usual_step || hang.span.length() >= 2 * culprit->patience) &&
                 (!culprit->may_end_by_itself || hang.span.length() >= kPatienceWithUnseenWork);
  std::erase_if(standing,
                [&](const Standing& one) { return !is_overdue(one) && !awaits_ranks(one); });
  for (const Standing& one : standing) hang.ranks.insert(one.rank->pid);
  describe_hang(tasks, job, standing, hang);
  return hang;
}

// The time keeps its part. What was no loss by its part, as in a collective, is one now.
void charge_rank(const std::shared_ptr<const Hang>& hang, Span tick, RankPeriod& rank) {
  const double seconds = std::min(to_seconds(tick.within({hang->span.start, tick.end}).length()),
                                  rank.ledger.observed);
  if (seconds <= 0) return;
  const auto move_to_hang = [&](std::map<Blame, double>& by_blame) {
    const double moved = share(seconds, total_of(by_blame));
    for (const auto& [blame, time] : std::exchange(by_blame, {})) {
      if (moved < 1) by_blame[blame] += time * (1 - moved);
      by_blame[{.reason = hang->reason, .part = blame.part}] += time * moved;
    }
  };
  move_to_hang(rank.charges);
  move_to_hang(rank.losses);
  if (const double rest = seconds - rank.lost(); rest > kRoundingError) {
    const bool is_collective = hang->reason == Reason::in_collective;
    rank.losses[{.reason = hang->reason,
                 .part = is_collective ? TimePart::other_ranks : TimePart::unexplained}] += rest;
  }
  if (rank.gpu.measured > 0) rank.gpu.lost = rank.lost();
  rank.last_hang = hang;
  rank.hangs = true;
}

}  // namespace

void Hangs::update(const Tracker& tracker, const Period& latest) {
  const auto before = std::exchange(by_job_, {});
  for (const Job& job : tracker.jobs()) {
    const std::string& id = job.identity.id;
    const auto has_ended = [&](Pid pid) {
      const Thread* leader = find_in(tracker.tasks().threads, pid);
      return !leader || leader->latest.exited != 0;
    };
    // One that is killed has hung until its end.
    if (const auto known = value_in(before, id);
        known && std::ranges::all_of(known->ranks, has_ended)) {
      if (std::ranges::all_of(job.ranks, has_ended, &Rank::pid)) by_job_[id] = known;
    } else if (auto hang = find_hang(tracker, job, latest)) {
      by_job_[id] = std::make_shared<Hang>(std::move(*hang));
    }
  }
}

void Hangs::charge(Span tick, JobPeriod& job) const {
  const auto hang = value_in(by_job_, job.identity.id);
  if (!hang) return;
  for (auto& [pid, rank] : job.ranks) {
    if (hang->ranks.contains(pid)) charge_rank(hang, tick, rank);
  }
  if (job.together) charge_rank(hang, tick, *job.together);
}

std::set<Pid> Hangs::to_inspect(const Tracker& tracker, Nanos now) {
  std::set<Pid> processes;
  for (const Job& job : tracker.jobs()) {
    const auto stands = [&](const Rank& rank) {
      return needs_inspection(tracker.tasks().threads.at(rank.trainer), now);
    };
    if (std::ranges::any_of(job.ranks, stands))
      processes.insert(job.processes.begin(), job.processes.end());
  }
  return processes;
}

}  // namespace whystall
