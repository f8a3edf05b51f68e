// Samples the switches of a thread that makes very many.
//
// Such a thread stops at the same few calls over and over. So in each millisecond only its first
// stop at a call is examined: what it is for, where in the code it is, and who ends it. Further
// stops at that call take the same answers. Each is still timed, so the totals stay exact, and a
// stop anywhere else is examined in full. So is each wait for a file.
#pragma once

#include "sched/thread.h"

enum {
  REPEAT_WINDOW_NS = 1000000,
  FAST_STOPS = 16,  // in one window
};

// Tells stops apart by the call, its first argument and the depth of the user stack. Never 0.
static __always_inline __u64 signature_of(struct task_struct* task, bool sleeps) {
  const struct entry entry = task_entry(task);
  return ((entry.stack_pointer ^ entry.args[0] << 20 ^ (__u64)entry.call << 8 ^ sleeps) *
          GOLDEN_RATIO) |
         1;
}

// Counts a stop, and returns whether the thread is a fast one.
static __always_inline bool count_stop(struct repeats* repeats, __u64 now) {
  if (now >= repeats->window_ends_ns) {
    const bool follows_on = now < repeats->window_ends_ns + REPEAT_WINDOW_NS;
    repeats->stops = follows_on && repeats->stops >= 2 * FAST_STOPS ? FAST_STOPS : 0;
    repeats->window_ends_ns = now + REPEAT_WINDOW_NS;
    for (int i = 0; i < REMEMBERED_STOPS; ++i) repeats->remembered[i].signature = 0;
  }
  return ++repeats->stops > FAST_STOPS;
}

// The thread's remembered stop with this signature, or else a new one to fill in.
static __always_inline struct stop* stop_like(struct repeats* repeats, __u64 signature) {
  __u32 index = 0;
  for (; index < REMEMBERED_STOPS - 1; ++index) {
    const __u64 known = repeats->remembered[index].signature;
    if (known == signature || !known) break;
  }
  repeats->current = index + 1;
  return &repeats->remembered[index];
}

// Null unless the thread is fast, and its stop in progress is remembered.
static __always_inline struct stop* current_stop(struct repeats* repeats) {
  __u64 index = (__u64)repeats->current - 1;
  barrier_var(index);
  return index < REMEMBERED_STOPS ? &repeats->remembered[index] : NULL;
}

static __always_inline void remember_stop(struct stop* stop, const struct thread* thread,
                                          __u64 signature) {
  const bool may_be_on_file =
      thread->kind <= WS_WAIT_SYNC || thread->kind > WS_WAIT_TIMER || thread->awaited_ring;
  if (thread->phase == WS_PHASE_SLEEPING && may_be_on_file) signature = 0;
  *stop = (struct stop){.signature = signature,
                        .detail = thread->detail,
                        .place = thread->place,
                        .kind = thread->kind,
                        .marks = thread->marks,
                        .is_trainer = thread->is_trainer};
}

static __always_inline void repeat_stop(struct thread* thread, const struct stop* stop) {
  thread->place = stop->place;
  thread->is_trainer = stop->is_trainer;
  if (thread->phase != WS_PHASE_SLEEPING) return;
  thread->kind = stop->kind;
  thread->who = 0;
  thread->detail = stop->detail;
  thread->marks = stop->marks;
  thread->awaited_ring = 0;
}

static __always_inline void remember_waker(struct thread* thread, const struct task_struct* waker) {
  struct stop* stop = current_stop(&thread->repeats);
  if (!stop || thread->phase != WS_PHASE_SLEEPING) return;
  stop->waking_task = waker->pid;
  stop->waker = thread->waker;
  stop->wake_kind = thread->wake_kind;
  stop->by_packet = thread->by_packet;
}

// Returns false if the wake-up has to be examined.
static __always_inline bool repeat_waker(struct thread* thread, const struct task_struct* waker,
                                         __u64 now) {
  const struct stop* stop = current_stop(&thread->repeats);
  if (!stop || thread->phase != WS_PHASE_SLEEPING || !stop->waker ||
      stop->waking_task != waker->pid || now >= thread->repeats.window_ends_ns) {
    return false;
  }
  thread->waker = stop->waker;
  thread->wake_kind = stop->wake_kind;
  thread->by_packet = stop->by_packet;
  return true;
}
