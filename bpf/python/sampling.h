// Samples the Python stacks of watched threads: where they stop running, and while some run.
//
// User space finds each interpreter and describes it in `interpreters`. All hooks run in the
// sampled thread, so its frames hold still. They send only addresses, which user space names.
//
// A trainer may switch thousands of times a second, at a few dozen places. So each switch takes
// only a fingerprint of the stack, which sched.bpf.c records with the wait, and a place is walked
// once a second. This is a part of that file's hooks, since hooks of its own would cost each switch
// on the node as much again.
//
// To count a trainer's steps, the places where it sleeps or wakes another thread are also sent in
// their order, as passes.
#pragma once

#include "lib/meter.h"
#include "python/walk.h"
#include "sched/rests.h"
#include "sched/shares.h"

// The costs are explained in python/budget.h.
enum {
  TRAINER_WALK_NS = SECOND_NS / 100,
  FOLLOWED_WALK_NS = SECOND_NS / 30,
  OTHER_WALK_NS = SECOND_NS / 10,
  OTHER_LOOK_NS = OTHER_WALK_NS / 10,
  SWITCH_CREDIT_NS = SECOND_NS,
  // A thread can be preempted, or lose the GIL, almost anywhere. Those places must leave some of
  // the budget for its sleeps.
  SCATTERED_CREDIT_NS = SWITCH_CREDIT_NS / 2,
  SPARING_FACTOR = 4,
  PASS_NS = SECOND_NS / 2000,
  // Against a job's share, a stack counts as its frames and this many more.
  FRAMES_FOR_A_WALK = 8,
  CLOCK_WALK_NS = SECOND_NS / 150,
  CLOCK_CREDIT_NS = 100 * CLOCK_WALK_NS,
  // After this much CPU time with no sample, the thread's clock must have been off.
  LONGEST_SAMPLE_NS = SECOND_NS / 10,
};

__u32 has_interpreters;

// Before Linux 6.1 a perf event's program may not even read any other kind of hash map. User
// space sets its size.
PREALLOCATED_HASH_MAP(interpreters, __u32, struct ws_interpreter, 1);

static __always_inline const struct ws_interpreter* interpreter_of(const struct task_struct* task,
                                                                   struct thread* thread) {
  if (!has_interpreters) return NULL;
  const __u32 pid = process_id(task);
  const struct ws_interpreter* interpreter = bpf_map_lookup_elem(&interpreters, &pid);
  if (!interpreter || interpreter->exec_count != (__u32)task->self_exec_id) return NULL;
  if (thread->python.serial != interpreter->serial)
    thread->python = (struct python_thread){.serial = interpreter->serial};
  return interpreter;
}

// Of the calls that wait for a task or wake one, only futex takes an address first.
static __always_inline bool is_about_gil(const struct ws_interpreter* interpreter,
                                         const struct entry* entry) {
  return entry->args[0] - interpreter->gil < interpreter->gil_size;
}

static __always_inline void send_pass(struct thread* thread, struct ws_stack_head* head) {
  struct python_thread* python = &thread->python;
  if (!can_afford(python->passes_paid_until_ns, PASS_NS, SWITCH_CREDIT_NS, head->time_ns) ||
      !is_new_pass(python, head->place, head->time_ns)) {
    return;
  }
  pay(&python->passes_paid_until_ns, PASS_NS, head->time_ns);
  if (!may_spend(thread, WS_RESOURCE_RECORDS, true)) {
    count_dropped(thread);
    return;
  }
  spend(thread, WS_RESOURCE_RECORDS, 1);
  head->type = WS_RECORD_PASS;
  send(head, sizeof(*head));
}

static __always_inline void send_within_share(const struct thread* thread, struct walk* walk,
                                              const struct ws_interpreter* interpreter, __u64 top) {
  if (!may_spend(thread, WS_RESOURCE_FRAMES, thread->python.is_trainer)) return;
  send_stack(walk, interpreter, thread->python.state, top);
  spend(thread, WS_RESOURCE_FRAMES, FRAMES_FOR_A_WALK + walk->stack.head.frame_count);
}

// Whether the place is due to be walked. If so, that is paid for.
static __always_inline bool claim_walk(struct python_thread* python, __u32 visit, __u64 cost,
                                       __u64 now) {
  if (was_walked(python, visit, now)) return false;
  note_walked(python, visit);
  pay(&python->switches_paid_until_ns, cost, now);
  return true;
}

// For the running thread, once its stop has been classified.
__noinline int sample_switch(struct thread* thread) {
  if (!thread) return 0;
  struct task_struct* task = bpf_get_current_task_btf();
  const struct ws_interpreter* interpreter = interpreter_of(task, thread);
  if (!interpreter) return 0;
  struct python_thread* python = &thread->python;
  const __u64 now = thread->since_ns;
  const struct entry entry = task_entry(task);
  const bool sleeps = thread->phase == WS_PHASE_SLEEPING;
  const bool awaits_gil =
      sleeps && thread->kind == WS_WAIT_CHANNEL && is_about_gil(interpreter, &entry);
  if (awaits_gil) thread->marks |= WS_MARK_GIL;

  const bool is_trainer = thread->slice.tid == interpreter->trainer;
  thread->is_trainer = python->is_trainer = is_trainer;
  if (!python->state && now < python->search_after_ns) return 0;
  const bool is_scattered = !sleeps || awaits_gil;
  const bool is_placed = is_trainer || (interpreter->is_followed && !is_scattered);
  __u64 cost = is_trainer ? TRAINER_WALK_NS : is_placed ? FOLLOWED_WALK_NS : OTHER_WALK_NS;
  const __u64 factor = is_sparing && (is_scattered || !is_placed) ? SPARING_FACTOR : 1;
  cost *= factor;
  const __u64 credit = is_scattered ? SCATTERED_CREDIT_NS : SWITCH_CREDIT_NS;
  const bool may_walk = can_afford(python->switches_paid_until_ns, cost, credit, now);
  if (!is_placed) {
    if (!may_walk) return 0;
    pay(&python->switches_paid_until_ns, OTHER_LOOK_NS * factor, now);
  }

  const __u64 top = find_top_frame(interpreter, python, task, now);
  struct walk* walk = this_cpus_walk();
  if (!python->state || !walk) return 0;
  const __u32 place = place_of(walk, &interpreter->layout, top, &entry);
  if (is_placed) thread->place = place;
  walk->stack.head = (struct ws_stack_head){.flags = sleeps ? WS_STACK_SLEEPS : 0,
                                            .sleep = thread->kind,
                                            .tid = thread->slice.tid,
                                            .place = place,
                                            .time_ns = now};
  if (is_trainer && !is_scattered) send_pass(thread, &walk->stack.head);

  // One call can be preempted and also sleep in several ways.
  if (may_walk && claim_walk(python, ws_mix(place, sleeps ? thread->kind + 1 : 0), cost, now))
    send_within_share(thread, walk, interpreter, top);
  return 0;
}

// A trainer whose batches are ready does not sleep to take one, but it wakes the loader for more.
__noinline int sample_waking(struct thread* thread, __u64 now) {
  if (!thread) return 0;
  struct task_struct* task = bpf_get_current_task_btf();
  const struct ws_interpreter* interpreter = interpreter_of(task, thread);
  const struct entry entry = task_entry(task);
  struct python_thread* python = &thread->python;
  if (!interpreter || !python->state || is_about_gil(interpreter, &entry)) return 0;
  if (!can_afford(python->wakes_paid_until_ns, PASS_NS, SWITCH_CREDIT_NS, now)) return 0;
  pay(&python->wakes_paid_until_ns, PASS_NS, now);
  const __u64 top = find_top_frame(interpreter, python, task, now);
  struct walk* walk = this_cpus_walk();
  if (!python->state || !walk) return 0;
  const __u32 place = place_of(walk, &interpreter->layout, top, &entry);
  walk->stack.head =
      (struct ws_stack_head){.tid = thread->slice.tid, .place = place, .time_ns = now};
  send_pass(thread, &walk->stack.head);
  if (can_afford(python->switches_paid_until_ns, TRAINER_WALK_NS, SCATTERED_CREDIT_NS, now) &&
      claim_walk(python, ws_mix(place, 0), TRAINER_WALK_NS, now)) {
    send_within_share(thread, walk, interpreter, top);
  }
  return 0;
}

// Runs from a timer that counts one thread's CPU time. A sample stands for all of that time since
// the last, so neither the period nor the budget weights it.
SEC("perf_event")
int sample_running(void* ctx) {
  METERED(WS_EXPENSE_SCHEDULER);
  struct task_struct* task = bpf_get_current_task_btf();
  struct thread* thread = watched(task);
  if (!is_timed(thread)) return 0;
  const struct ws_interpreter* interpreter = interpreter_of(task, thread);
  if (!interpreter) return 0;
  struct python_thread* python = &thread->python;
  const __u64 now = bpf_ktime_get_ns();
  // If sched missed the switch-in, the thread has run since about its wake-up, if that was seen.
  const bool was_missed = thread->phase == WS_PHASE_SLEEPING;
  if (was_missed && thread->woken_ns < thread->since_ns) return 0;
  const __u64 running_since = was_missed ? thread->woken_ns : thread->since_ns;
  if (now <= running_since ||
      !can_afford(python->clock_paid_until_ns, CLOCK_WALK_NS, CLOCK_CREDIT_NS, now)) {
    return 0;
  }
  pay(&python->clock_paid_until_ns, CLOCK_WALK_NS, now);

  const __u64 total = thread->ran_ns + (now - running_since);
  __u64 ran = total - python->ran_at_sample_ns;
  if (!python->ran_at_sample_ns || ran > LONGEST_SAMPLE_NS) ran = WS_FIRST_CLOCK_PERIOD_NS;
  python->ran_at_sample_ns = total;

  const __u64 top = find_top_frame(interpreter, python, task, now);
  struct walk* walk = this_cpus_walk();
  if (!python->state || !walk) return 0;
  walk->stack.head =
      (struct ws_stack_head){.tid = thread->slice.tid, .time_ns = now, .ran_ns = ran};
  send_within_share(thread, walk, interpreter, top);
  return 0;
}
