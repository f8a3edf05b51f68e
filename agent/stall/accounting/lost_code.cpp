#include "stall/accounting/lost_code.h"

#include "base/maps.h"
#include "stall/track/library_threads.h"

namespace whystall {
namespace {

// A tick that loses less adds little to any window that is stalled.
constexpr double kWorthNaming = 0.02;
// A thread is sampled only once a stall has led to it, so the time after the tick counts too.
constexpr Nanos kAhead = 2 * kSecond;
constexpr double kLeastCovered = 0.3;

bool is_running(State state) {
  return state == State::cpu || state == State::cpu_wait || state == State::startup ||
         state == State::copy || state == State::gil || state == State::garbage;
}

// Absent for a wait for work.
std::optional<State> state_of(const Slice& slice, const Wait& wait, const ThreadWork& work) {
  if (const auto special = work.special_activity(slice, wait)) return special->state;
  if (is_file_wait(wait.kind)) return work.file_activity(wait).state;
  if (wait.kind == WaitKind::socket ||
      (wait.awaits_events() && !work.sockets().of_sleep(slice.tid, wait, 1).empty()))
    return State::socket;
  if (wait.kind == WaitKind::memory) return State::memory;
  const bool is_busy = !is_channel_wait(wait.kind) || wait.kind == WaitKind::stranger;
  return is_busy ? std::optional(State::other) : std::nullopt;
}

}  // namespace

void LostCode::add_wait(TimePart part, const StackMeaning* waiting, const Lead& lead,
                        double seconds) {
  const State state = lead.activity.state;
  // The holder of Python's lock is at fault, and not the thread that waits for it.
  const Tid thread = state == State::gil ? lead.activity.owner : lead.thread;
  spots_[{part, waiting, thread, lead.worker, state}] += seconds;
}

CodeProfile LostCode::profile_of(Tid tid, std::optional<State> state) const {
  const Thread* thread = find_in(tasks_.threads, tid);
  if (!thread || !thread->code.is_python() || tracker_.is_of_another(job_, thread->latest.pid))
    return {};
  const Span whole{tick_.start, tick_.end + kAhead};
  const auto runs = thread->code.runs_in(whole);
  // Its sleeps have had places for about as long as it has had a clock.
  const bool is_new = !runs.empty() && runs.front().time > tick_.end;
  const Span span{is_new ? runs.front().time : whole.start, whole.end};

  CodeProfile profile;
  double busy = 0;
  double on_cpu = 0;
  thread->timeline.visit(span, [&](const Slice& slice, double fraction) {
    if (!state || is_running(*state)) on_cpu += to_seconds(slice.ran + cpu_waits(slice)) * fraction;
    for (const Wait& wait : slice.waits) {
      const auto its_state = state_of(slice, wait, work_);
      if (!its_state || (state && its_state != state)) continue;
      const double seconds = to_seconds(wait.slept) * fraction;
      busy += seconds;
      if (const StackMeaning* stack = thread->code.stack_of(slice, wait))
        profile.add(stack->top, *its_state, seconds);
    }
  });
  // In the time before it was sampled, it ran as much in proportion.
  const double covered = busy > on_cpu ? ratio(profile.total(), busy) : 1;
  if (covered < kLeastCovered) return {};
  CodeProfile scaled;
  scaled.add(profile, ratio(busy, profile.total()));
  Nanos sampled = 0;
  for (const RunSample& sample : runs) sampled += sample.ran;
  for (const RunSample& sample : runs) {
    scaled.add(sample.stack->top, sample.collects_garbage ? State::garbage : State::cpu,
               on_cpu * ratio(sample.ran, sampled));
  }
  return scaled.total() >= kLeastCovered * (busy + on_cpu) ? scaled : CodeProfile();
}

CodeProfile LostCode::profile_behind(const Spot& spot) const {
  const bool loads = spot.part == TimePart::input && spot.state != State::gil;
  CodeProfile profile = profile_of(spot.thread, loads ? std::nullopt : std::optional(spot.state));
  if (profile.total() > 0 || spot.worker == 0) return profile;
  profile = profile_of(spot.worker, std::nullopt);
  if (profile.total() > 0 || tasks_.threads.at(spot.worker).latest.pid == rank_.pid) return profile;
  for (const Worker& worker : rank_.workers) profile.add(profile_of(worker.loop, std::nullopt));
  return profile;
}

void LostCode::finish(const RunningTime& running, Ledger& ledger) const {
  if (total_of(spots_) + total_of(ran_) < kWorthNaming * ledger.observed) return;
  for (const auto& [part, seconds] : ran_) {
    const auto samples = running.samples_of(part);
    Nanos sampled = 0;
    for (const RunSample* sample : samples) sampled += sample->ran;
    for (const RunSample* sample : samples) {
      const double its_seconds = seconds * ratio(sample->ran, sampled);
      ledger.code[part].add(sample->stack->top,
                            sample->collects_garbage ? State::garbage : State::cpu, its_seconds);
      if (part == TimePart::input && sample->stack->top)
        ledger.input_by_clues[sample->stack->top->clues] += its_seconds;
    }
  }
  std::map<Spot, CodeProfile> behind;
  for (const auto& [spot, seconds] : spots_) {
    const SharedFrame waiting = spot.waiting ? spot.waiting->top : nullptr;
    if (spot.part == TimePart::input)
      ledger.input_by_clues[waiting ? waiting->clues : Clues()] += seconds;
    if (spot.thread != rank_.trainer) {
      ledger.lost_to_thread[spot.thread] += seconds;
      Spot key = spot;
      key.waiting = nullptr;
      if (spot.part == TimePart::input && spot.state != State::gil) key.state = State::other;
      const auto [entry, is_new] = behind.try_emplace(key);
      if (is_new) entry->second = profile_behind(key);
      if (const double total = entry->second.total(); total > 0) {
        ledger.code[spot.part].add(entry->second, seconds / total);
        continue;
      }
      // Its own stacks are still to come, and would be outweighed by the trainer's.
      const Thread* thread = find_in(tasks_.threads, spot.worker != 0 ? spot.worker : spot.thread);
      if (thread && spot.state != State::startup &&
          !tracker_.is_of_another(job_, thread->latest.pid) &&
          (thread->code.is_python() || thread->latest.name == kWorkerName))
        continue;
    }
    ledger.code[spot.part].add(
        waiting, is_running(spot.state) && spot.state != State::startup ? State::cpu : spot.state,
        seconds);
  }
}

}  // namespace whystall
