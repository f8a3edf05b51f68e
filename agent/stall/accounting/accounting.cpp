#include "stall/accounting/accounting.h"

#include <fmt/core.h>

#include "base/maps.h"
#include "frame/owner.h"
#include "stall/accounting/loader_summary.h"
#include "stall/accounting/lost_code.h"
#include "stall/accounting/walk.h"

namespace whystall {
namespace {

class Accountant {
 public:
  Accountant(const Tracker& tracker, const Job& job, const Rank& rank, Span tick,
             const NodeCounters& counters)
      : tracker_(tracker),
        tasks_(tracker.tasks()),
        job_(job),
        rank_(rank),
        trainer_(tasks_.threads.at(rank.trainer)),
        work_(tracker, rank, counters, tick),
        purposes_(tasks_, job, rank, counters.remote, tick),
        walk_(tasks_, job, rank, work_, purposes_, counters, tick),
        running_(tasks_, rank, tick),
        code_(tracker, job, rank, work_, tick) {}

  Ledger run(Span span, const OnSlice& on_slice) {
    const Nanos exited = trainer_.latest.exited;
    span = span.within({trainer_.watched_since, exited != 0 ? exited : span.end});
    span = span.within(rank_.training.value_or(span));
    ledger_.observed = to_seconds(span.length());
    if (span.length() == 0) return ledger_;

    trainer_.timeline.visit(span, [&](const Slice& slice, double fraction) {
      const Span part = span_of(slice).within(span);
      TimeSplit split;
      add_running(slice, fraction, split);
      for (const Wait& wait : slice.waits) {
        if (is_unplaced_preemption(wait)) continue;
        const TimePart main =
            add_sleep({slice, wait, part, to_seconds(wait.slept) * fraction}, split);
        const bool turns_over = main == TimePart::input && is_turnover(wait, slice);
        const StackMeaning* stack = stack_of(slice, wait);
        const Activity delay = awaiting_cpu(turns_over);
        add_cpu_wait(main, delay, to_seconds(wait.delay) * fraction, split);
        if (is_loss(main))
          code_.add_wait(main, stack, {.activity = delay, .thread = rank_.trainer},
                         to_seconds(wait.delay) * fraction);
      }
      if (on_slice) on_slice(part, split);
      ledger_.add(split);
    });
    // Records were lost.
    ledger_.add(TimePart::unexplained, Activity{}, ledger_.observed - ledger_.total());
    ledger_.outsiders = walk_.outsiders();
    summarise_loader(tasks_, rank_, work_, reached_, span, ledger_);
    charge_taking_turns();
    code_.finish(running_, ledger_);
    count_steps(span);
    return std::move(ledger_);
  }

 private:
  static Activity awaiting_cpu(bool turns_over) {
    return {turns_over ? State::startup : State::cpu_wait};
  }

  void count_steps(Span span) {
    auto steps = trainer_.steps.ending_in(span);
    if (!steps) return;
    StepTimes& times = ledger_.steps.emplace(steps->size());
    for (const Step& step : *steps) times.seconds += to_seconds(step.length);
    times.latest = std::move(*steps);
  }

  // The worker that the trainer waits for mostly has the lock by then. What the lock costs is the
  // share of their time for which the workers waited for it.
  void charge_taking_turns() {
    const double locked = total_in_state(ledger_.work, State::lock);
    if (locked <= 0) return;
    const double charged = total_in_state(ledger_.stall, State::lock);
    const double rest = total_of(ledger_.stall) - charged;
    const double moved =
        share(ledger_.observed * ratio(locked, total_of(ledger_.work)) - charged, rest);
    for (auto& [activity, seconds] : ledger_.stall)
      seconds *= activity.state == State::lock ? 1 : 1 - moved;
    const auto locks = largest_first(ledger_.stall);
    const auto most =
        std::ranges::find(locks, State::lock, [](const auto& entry) { return entry.first.state; });
    ledger_.add(TimePart::input, most != locks.end() ? most->first : Activity{State::lock},
                moved * rest);
  }

  void add_cpu_wait(TimePart part, const Activity& waiting, double seconds, TimeSplit& split) {
    split.add(part, waiting, seconds);
    if (!is_loss(part)) ledger_.cpu_denied += seconds;
  }

  bool is_unplaced_preemption(const Wait& wait) const {
    return wait.is_preemption() && !trainer_.code.stack_at(wait.place);
  }

  // Preemptions whose place is not known are divided as the running time is.
  void add_running(const Slice& slice, double fraction, TimeSplit& split) {
    Nanos preempted = slice.preempted;
    for (const Wait& wait : slice.waits) preempted += is_unplaced_preemption(wait) ? wait.delay : 0;
    if (slice.ran == 0 && preempted == 0) return;
    const double ran = to_seconds(slice.ran) * fraction;
    ledger_.ran += ran;
    for (const auto& [label, weight] : running_.of(slice)) {
      const auto& [part, activity] = label;
      split.add(part, activity, ran * weight);
      if (is_loss(part))
        code_.add_running(part, to_seconds(slice.ran + preempted) * fraction * weight);
      note_own(part, activity, to_seconds(slice.ran + preempted) * fraction * weight);
      if (part == TimePart::input) ledger_.ran_for_input += ran * weight;
      if (label == kUnlabelledRun) ledger_.unlabelled[part] += ran * weight;
      add_cpu_wait(part, awaiting_cpu(activity.state == State::startup),
                   to_seconds(preempted) * fraction * weight, split);
    }
  }

  // Whether the wait was ended by a thread's exit, or by a worker that was still starting.
  bool is_turnover(const Wait& wait, const Slice& slice) const {
    const std::size_t* index = find_in(rank_.worker_of, wait.waker());
    return wait.kind == WaitKind::thread_exit ||
           (index && slice.end <= rank_.workers[*index].starting_until);
  }

  // A sleep that began before stacks were read has no place, but later ones at its site have.
  const StackMeaning* stack_of(const Slice& slice, const Wait& wait) const {
    const StackMeaning* stack = trainer_.code.stack_of(slice, wait);
    if (stack || wait.place) return stack;
    const CallSite* site = is_file_wait(wait.kind) || wait.count == 0 || wait.has(Mark::gil)
                               ? nullptr
                               : trainer_.sites.find(wait);
    return site ? trainer_.code.stack_at(site->last_place) : nullptr;
  }

  // A step's own sleeps end, or else the trainer goes on after them.
  bool may_hang(const Wait& wait) const {
    if (wait.kind != WaitKind::channel && wait.kind != WaitKind::unanswered) return false;
    const CallSite* site = trainer_.sites.find(wait);
    return !(site && site->is_a_pause(wait)) &&
           std::max(wait.longest, trainer_.sites.time_out_before(wait)) >= kStuck;
  }

  // A trainer that has no other step takes its steps by the clock, however quickly they follow.
  bool polls(const Wait& wait) const {
    const CallSite* site = wait.kind == WaitKind::timer ? trainer_.sites.find(wait) : nullptr;
    return site && site->is_polled() &&
           (trainer_.code.has_been_in(Phase::compute) || site->alternates_with_other_naps());
  }

  // Returns the part that got most of it.
  TimePart add_sleep(const Sleep& sleep, TimeSplit& split) {
    const Wait& wait = sleep.wait;
    const StackMeaning* stack = stack_of(sleep.slice, wait);
    const auto phase = stack ? std::optional(trainer_.code.phase_of(*stack)) : std::nullopt;
    const Phase in = phase.value_or(Phase::none);
    const auto shown = part_for(in);
    const Tid awaited = walk_.awaited_in(sleep.slice, wait);
    const Phase purpose = awaited != 0 ? purposes_.of_thread(awaited, in) : Phase::none;
    if (sleep.seconds <= 0) {  // only a wait for a CPU, as in a hand-off
      const bool feeds = !phase && (rank_.is_loader(awaited) || purpose == Phase::loading);
      return shown.value_or(feeds ? TimePart::input : TimePart::compute);
    }

    const bool is_waiting = may_hang(wait) || (in == Phase::none && polls(wait));
    Leads leads;
    if (in != Phase::ranks && (shown || is_waiting || wait.kind != WaitKind::timer))
      leads = walk_.follow(sleep, in, is_waiting);
    const double rest = sleep.seconds - total_of(leads);

    // What has no purpose of its own goes with the rest of the wait, unless the trainer computes.
    std::map<Phase, double> by_purpose{{purpose, 0}};
    for (const auto& [lead, seconds] : leads) by_purpose[lead.via] += seconds;
    by_purpose.erase(Phase::none);
    const Phase usual = in == Phase::compute || by_purpose.empty()
                            ? Phase::none
                            : largest_first(by_purpose)[0].first;

    std::map<TimePart, double> parts;
    const auto add = [&](TimePart part, const Lead& lead, double seconds) {
      parts[part] += seconds;
      split.add(part, lead.activity, seconds);
      if (!shown) note_unlabelled(part, stack, lead, seconds);
      if (!is_loss(part)) return;
      note_loss(part, lead, seconds);
      code_.add_wait(part, stack, lead, seconds);
    };
    const bool is_answered = awaited != 0 || is_answered_here(wait);
    const Wait as_answered = is_answered ? answered_by(awaited, wait) : wait;
    const auto add_lead = [&](Lead lead, double seconds) {
      if (lead.via == Phase::none && lead.activity.state != State::gil) lead.via = usual;
      add(purposes_.part_of(phase, as_answered, lead), lead, seconds);
    };
    for (const auto& [lead, seconds] : leads) add_lead(lead, seconds);
    if (shown || is_waiting || is_answered) {
      add_lead({.thread = rank_.trainer}, rest);
    } else {
      add(TimePart::compute, {}, rest);
    }

    return largest_first(parts)[0].first;
  }

  // The wait as if it had ended as usual. A waker of 0 is a stranger.
  static Wait answered_by(Tid waker, Wait wait) {
    if (wait.kind != WaitKind::channel && wait.kind != WaitKind::unanswered) return wait;
    wait.kind = waker != 0 ? WaitKind::thread : WaitKind::stranger;
    wait.who = waker;
    return wait;
  }

  // By any task, even one that is not watched or has gone.
  bool is_answered_here(const Wait& wait) const {
    if (wait.waker() != 0) return true;
    const CallSite* site = is_channel_wait(wait.kind) ? trainer_.sites.find(wait) : nullptr;
    return site && site->answered > 0 && !site->is_a_pause(wait);
  }

  // For a wait whose part the trainer's own stack does not give.
  void note_unlabelled(TimePart part, const StackMeaning* stack, const Lead& lead, double seconds) {
    if (seconds <= 0) return;
    const Activity& activity = lead.activity;
    const Thread* thread = find_in(tasks_.threads, lead.thread);
    if (part == TimePart::compute) {
      if (stack && stack->has(Clue::tf_data) && activity.state == State::cpu)
        ledger_.graph_computing += seconds;
    } else if (part == TimePart::input) {
      if (!is_input(lead.via) && !purposes_.brings_data(activity))
        ledger_.unlabelled[part] += seconds;
    } else if (activity.state == State::write && thread &&
               (lead.thread == rank_.trainer || !thread->code.has_been_in(lead.via))) {
      ledger_.unlabelled[part] += seconds;
    }
  }

  void note_own(TimePart part, const Activity& activity, double seconds) {
    if (activity.state == State::other || activity.state == State::startup ||
        activity.state == State::gil || activity.hands_off)
      return;
    if (part == TimePart::input) ledger_.loading_itself += seconds;
    if (part == TimePart::checkpoint) ledger_.saving_itself += seconds;
  }

  void note_loss(TimePart part, const Lead& lead, double seconds) {
    if (seconds <= 0) return;
    reached_.insert(lead.thread);
    if (lead.thread == rank_.trainer) note_own(part, lead.activity, seconds);
    if (lead.is_guess) ledger_.guessed += seconds;
    if (lead.worker != 0 && part == TimePart::input)
      ledger_.stall_by_worker[lead.worker] += seconds;
    const std::uint32_t owner = lead.activity.owner;
    if (owner != 0 && !ledger_.names.contains(owner))
      ledger_.names[owner] =
          lead.activity.state == State::gil ? thread_name(owner) : name_of(owner);
  }

  std::string name_of(Pid pid) const {
    if (is_stand_in(pid)) return std::string(kAnotherJob);
    const Process* process = find_in(tasks_.processes, pid);
    if (!process) return fmt::format("PID {}", pid);
    const std::string& command = process->facts.command;
    return fmt::format("{} (PID {})", command.empty() ? process->leader.name : command, pid);
  }

  std::string thread_name(Tid tid) const {
    const Thread& thread = tasks_.threads.at(tid);
    const std::string entry =
        tracker_.is_of_another(job_, thread.latest.pid) ? "" : thread.code.entry();
    return fmt::format("{} (thread {})", entry.empty() ? thread.latest.name : entry, tid);
  }

  const Tracker& tracker_;
  const TaskTable& tasks_;
  const Job& job_;
  const Rank& rank_;
  const Thread& trainer_;
  ThreadWork work_;
  Purposes purposes_;
  Walk walk_;
  RunningTime running_;
  LostCode code_;
  std::set<Tid> reached_;
  Ledger ledger_;
};

}  // namespace

Ledger account(const Tracker& tracker, const Job& job, const Rank& rank, Span tick,
               const NodeCounters& counters, const OnSlice& on_slice) {
  return Accountant(tracker, job, rank, tick, counters).run(tick, on_slice);
}

}  // namespace whystall
