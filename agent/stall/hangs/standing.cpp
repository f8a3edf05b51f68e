#include "stall/hangs/standing.h"

#include "base/maps.h"
#include "stall/accounting/accounting.h"

namespace whystall {
namespace {

// The usual patience is this many steps, and twice the longest recent one.
constexpr Nanos kUsualSteps = 10;
constexpr Nanos kLeastPatience = 2500 * kMillisecond;
constexpr Nanos kPatienceWithNoSteps = 4 * kSecond;
// For a loop that polls, and for a loader that sleeps by the clock.
constexpr Nanos kPatienceWithNaps = 6 * kSecond;
// For what looks the same as a long step: a wait for a GPU, or naps where no step has been seen.
constexpr Nanos kLongPatience = 60 * kSecond;
constexpr Nanos kEndless = 300 * kSecond;

constexpr Nanos kBeforeInspection = 800 * kMillisecond;
constexpr Nanos kInspectionLasts = 30 * kSecond;
// What is at work is judged over this much time.
constexpr Nanos kLookBack = 1900 * kMillisecond;
constexpr double kAtWork = 0.15;

bool is_work(const Activity& activity) {
  if (activity.state == State::socket) return activity.peer != 0;
  return activity.state != State::other && activity.state != State::lock;
}

double seconds_busy(const Thread& thread, Span span) {
  double seconds = thread.timeline.seconds_run(span);
  thread.timeline.visit(span, [&](const Slice& slice, double fraction) {
    for (const Wait& wait : slice.waits) {
      const bool moves_data =
          is_file_wait(wait.kind) || (wait.kind == WaitKind::socket && wait.longest < kSecond);
      seconds += moves_data ? to_seconds(wait.slept) * fraction : 0;
    }
  });
  return seconds;
}

bool has_users_frame(const StackMeaning& stack) {
  for (const CodeFrame* frame = stack.top.get(); frame; frame = frame->caller.get()) {
    if (frame->known->function.is_users()) return true;
  }
  return false;
}

class StandingJudge {
 public:
  StandingJudge(const Tracker& tracker, const Job& job, const Rank& rank, const Period& latest)
      : tracker_(tracker),
        job_(job),
        rank_(rank),
        latest_(latest),
        trainer_(tracker.tasks().threads.at(rank.trainer)),
        process_(tracker.tasks().processes.at(rank.pid)),
        now_(latest.span.end),
        recent_{now_ - kLookBack, now_} {}

  std::optional<Standing> run() {
    if (trainer_.latest.exited != 0 || trainer_.watched_since > recent_.start) return std::nullopt;
    find_start();
    if (now_ - standing_.since < kLeastPatience) return std::nullopt;
    const auto steps = trainer_.steps.ending_in(recent_);
    if (steps && !steps->empty()) return std::nullopt;

    pace_ = trainer_.steps.pace();
    blocker_ = blocker_since(trainer_, standing_.since);
    stack_ = trainer_.code.latest();
    phase_ = stack_ ? trainer_.code.phase_of(*stack_) : Phase::none;
    ledger_ = account(tracker_, job_, rank_, recent_, latest_.node);
    standing_.place = place();
    standing_.patience =
        pace_ ? std::max({kLeastPatience, kUsualSteps * pace_->mean, 2 * pace_->longest})
              : kPatienceWithNoSteps;
    if (!is_a_trainer() || is_at_work() || !weigh_wait()) return std::nullopt;
    standing_.may_end_by_itself |= has_unseen_holder();
    return standing_;
  }

 private:
  // A rank spins while its GPU waits in a collective, so there only its stack shows that it stands.
  void find_start() {
    standing_ = {.rank = &rank_, .since = trainer_.standing_since()};
    if (process_.has_cuda_context && rank_.in_lockstep && trainer_.code.latest() &&
        trainer_.steps.pace())
      standing_.since = std::min(standing_.since, trainer_.code.at_latest_since());
    standing_.is_lower_bound = standing_.since <= trainer_.watched_since;
    if (standing_.is_lower_bound)
      standing_.since = std::min(standing_.since, trainer_.latest.asleep_since.value_or(now_));
  }

  bool is_blocked_on(Blocker::Kind kind) const { return blocker_ && blocker_->kind == kind; }
  bool has_a_known_holder() const {
    return is_blocked_on(Blocker::Kind::full_pipe) || is_blocked_on(Blocker::Kind::file_lock);
  }
  bool has_unseen_holder() const {
    const auto is_watched = [&](const auto& one) { return job_.processes.contains(one.first); };
    return is_blocked_on(Blocker::Kind::file_lock) &&
           std::ranges::none_of(blocker_->holders, is_watched);
  }
  bool is_mostly(TimePart part) const { return 2 * ledger_.of(part) > ledger_.observed; }
  bool is_lost() const {
    return !is_mostly(TimePart::compute) && !is_mostly(TimePart::other_ranks);
  }

  bool is_a_trainer() const {
    return rank_.has_loader || rank_.in_lockstep || trainer_.code.takes_batches() || pace_ ||
           phase_ != Phase::none || has_a_known_holder();
  }

  Reason place() const {
    if (is_blocked_on(Blocker::Kind::stopped)) return Reason::elsewhere;
    if (is_input(phase_)) return Reason::in_loader;
    if (phase_ == Phase::checkpoint) return Reason::in_checkpoint;
    if (phase_ == Phase::ranks) return Reason::in_collective;
    if (has_a_known_holder() || is_blocked_on(Blocker::Kind::clock)) return Reason::elsewhere;
    if (is_mostly(TimePart::input) && rank_.has_loader) return Reason::in_loader;
    if (is_mostly(TimePart::checkpoint)) return Reason::in_checkpoint;
    const bool awaits_gpu = process_.has_cuda_context && is_mostly(TimePart::compute);
    const bool may_await_ranks =
        is_mostly(TimePart::other_ranks) || phase_ == Phase::compute || awaits_gpu;
    return rank_.in_lockstep && may_await_ranks ? Reason::in_collective : Reason::elsewhere;
  }

  bool is_at_work() const {
    double seconds = 0;
    for (const TimePart part : kLosses) seconds += total_where(ledger_.losses_in(part), is_work);
    // One rank may build a cache while the others wait for its lock.
    std::set<Pid> awaited;
    if (!is_lost() && !process_.has_cuda_context) awaited.insert(rank_.pid);
    if (is_blocked_on(Blocker::Kind::file_lock)) {
      for (const auto& [pid, name] : blocker_->holders) awaited.insert(pid);
    }
    for (const Pid pid : awaited) {
      const Process* process = find_in(tracker_.tasks().processes, pid);
      for (const Tid tid : process ? process->threads : std::set<Tid>())
        seconds += seconds_busy(tracker_.tasks().threads.at(tid), recent_);
    }
    return seconds >= kAtWork * ledger_.observed;
  }

  bool takes_naps(Tid tid) const {
    const Thread& thread = tracker_.tasks().threads.at(tid);
    const Blocker* blocker = blocker_since(thread, standing_.since);
    if (blocker && is_endless(*blocker)) return false;
    double seconds = 0;
    thread.timeline.visit(recent_, [&](const Slice& slice, double fraction) {
      for (const Wait& wait : slice.waits)
        seconds += wait.kind == WaitKind::timer ? to_seconds(wait.slept) * fraction : 0;
    });
    return 2 * seconds > to_seconds(recent_.length());
  }

  void wait_at_least(Nanos patience) {
    standing_.patience = std::max(standing_.patience, patience);
  }
  void allow_for_naps() { wait_at_least(pace_ ? kPatienceWithNaps : kLongPatience); }

  // Returns whether the wait can be a hang at all.
  bool weigh_wait() {
    if (standing_.place == Reason::elsewhere) return weigh_own_wait();
    if (standing_.place == Reason::in_collective && process_.has_cuda_context)
      wait_at_least(kLongPatience);
    // Its batches may be made on other nodes.
    if (stack_ && stack_->has(Clue::ray_data)) wait_at_least(kEndless);
    const auto naps = [&](const Worker& worker) { return takes_naps(worker.loop); };
    if (takes_naps(rank_.trainer) ||
        (standing_.place == Reason::in_loader && std::ranges::any_of(rank_.workers, naps))) {
      allow_for_naps();
      standing_.may_end_by_itself = true;
    }
    return true;
  }

  bool weigh_own_wait() {
    // A job that is suspended as a whole is meant to stand.
    if (is_blocked_on(Blocker::Kind::stopped)) return standing_.may_be_meant = true;
    if (has_a_known_holder()) return true;
    // A notebook or an actor that waits to be given work is in none of the user's code.
    if (stack_ && phase_ == Phase::none && !has_users_frame(*stack_)) return false;
    if (!blocker_) return !stack_ && is_lost();
    if (is_endless(*blocker_)) {
      if (is_blocked_on(Blocker::Kind::clock)) return true;
      if (process_.has_cuda_context && !(stack_ && stack_->ends_in_queue()))
        wait_at_least(kLongPatience);
      standing_.may_be_meant = !is_lost();
      return phase_ != Phase::compute;
    }
    const Slice* sleep = trainer_.timeline.present_sleep();
    const bool waits_again =
        !sleep ||
        sleep->start > std::max(standing_.since, trainer_.watched_since) + kBeforeInspection;
    standing_.may_be_meant = !is_lost();
    allow_for_naps();
    // The holder of a lock that is polled for is not known, and may be at work.
    if (stack_ && stack_->has(Clue::polls_lock)) wait_at_least(kEndless);
    return waits_again;
  }

  const Tracker& tracker_;
  const Job& job_;
  const Rank& rank_;
  const Period& latest_;
  const Thread& trainer_;
  const Process& process_;
  Nanos now_;
  Span recent_;

  Standing standing_;
  std::optional<StepCounter::Pace> pace_;
  const Blocker* blocker_ = nullptr;
  const StackMeaning* stack_ = nullptr;
  Phase phase_ = Phase::none;
  Ledger ledger_;
};

}  // namespace

std::optional<Standing> judge_standing(const Tracker& tracker, const Job& job, const Rank& rank,
                                       const Period& latest) {
  return StandingJudge(tracker, job, rank, latest).run();
}

bool needs_inspection(const Thread& trainer, Nanos now) {
  constexpr Nanos kSteps = 2;
  const Nanos since = trainer.standing_since();
  const Slice* sleep = trainer.timeline.present_sleep();
  if (now - since < kBeforeInspection || !sleep || is_file_wait(sleep->waits[0].kind) ||
      blocker_since(trainer, std::max(since, now - kInspectionLasts))) {
    return false;
  }
  const auto pace = trainer.steps.pace();
  return !pace || now - since > kSteps * pace->mean;
}

const Blocker* blocker_since(const Thread& thread, Nanos time) {
  return thread.inspection && thread.inspection->time >= time ? &thread.inspection->blocker
                                                              : nullptr;
}

bool is_endless(const Blocker& blocker) { return blocker.time_out.value_or(kEndless) >= kEndless; }

}  // namespace whystall
