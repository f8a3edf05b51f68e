// Lets the hooks on switches rest, and takes the threads up again afterwards.
//
// A thread that has stayed in one sleep or one run keeps its state, so a hang loses nothing. Any
// other begins anew, from what the task iterator finds it doing.
#pragma once

#include "sched/classify.h"

// Odd while the hooks rest. They leave a thread alone until the iterator has given it this number.
__u32 spell;
// When a thread that begins anew does so. 0 is now.
__u64 spell_began_ns;

static __always_inline bool is_timed(const struct thread* thread) {
  return thread && thread->spell == spell && thread->phase != WS_PHASE_GONE;
}

// The last number that was not a rest's.
static __always_inline __u32 waking_spell(void) { return spell & ~1U; }

static __always_inline void guess_phase(struct thread* thread, struct task_struct* task) {
  thread->phase = task->__state != 0 ? WS_PHASE_SLEEPING : WS_PHASE_RUNNING;
  if (task->__state != 0) classify(thread, task, false);
}

// Returns whether the thread has begun anew, and needs its phase.
static __always_inline bool take_up(struct thread* thread, const struct task_struct* task,
                                    __u64 now) {
  const __u32 switches = task->nvcsw + task->nivcsw;
  const bool has_stayed = switches == thread->switches &&
                          thread->phase == (task->__state ? WS_PHASE_SLEEPING : WS_PHASE_RUNNING);
  thread->switches = switches;
  if (thread->spell == spell || has_stayed || thread->phase == WS_PHASE_GONE) return false;
  const __u64 began = spell_began_ns ?: now;
  if (began > thread->since_ns) thread->since_ns = began;
  thread->slice.start_ns = thread->since_ns;
  thread->slice.run_ns = thread->slice.preempted_ns = thread->slice.wait_count = 0;
  thread->woken_ns = thread->waker = thread->partner = thread->place = 0;
  thread->wake_kind = WS_WAIT_UNANSWERED;
  thread->by_packet = false;
  thread->repeats.current = 0;
  return true;
}
