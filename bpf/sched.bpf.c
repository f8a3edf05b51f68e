// Follows where the threads of watched jobs spend their time: running, waiting for a CPU, or
// asleep, and then what they slept on and who woke them. User space infers roles from those wakers.
//
// A thread is watched if it has an entry in `threads`. The task iterator gives one to the existing
// descendants of the roots that user space names, and the fork hook to those born later. At a
// switch-out, sched/classify.h says what the sleep is for. The wake-up hook notes the waker. At the
// switch-in the wait is added to the thread's slice, which sched/slice.h sends on. User space can
// also name outsiders, the processes that a job waits for. They are watched without descendants.
// Each job is held to a share of the threads and of the records (sched/shares.h).
//
// The switch and wake-up hooks run under a run queue's lock, so they must never allocate (see
// PREALLOCATED_HASH_MAP). A wait in progress has no waker yet, and a thread that spins leaves none.
#include "lib/meter.h"
#include "python/sampling.h"
#include "sched/adoption.h"
#include "sched/fuse_daemons.h"
#include "sched/loopback.h"
#include "sched/repeats.h"
#include "sched/slice.h"

#include <bpf/bpf_tracing.h>

char LICENSE[] SEC("license") = "Dual BSD/GPL";

enum {
  // A wake-up often takes the CPU from one of the two threads. If one is preempted within this much
  // CPU time of it, its wait for a CPU counts as a wait for the other thread.
  HAND_OFF_RUN_NS = 1000000,
  // A trainer that is kept from a CPU for this long has its place recorded. A quota, for one, does
  // not strike where it runs most, but where it has just woken.
  PLACED_PREEMPTION_NS = 1000000,
};

const volatile __u32 own_pid;

PREALLOCATED_HASH_MAP(file_waits, struct ws_file_wait_key, struct ws_histogram, 256);

static const struct ws_histogram no_waits;

static __always_inline void stop_running(struct thread* thread, __u64 now) {
  const __u64 ran = now > thread->since_ns ? now - thread->since_ns : 0;
  if (ran >= SLICE_NS) end_slice(thread, thread->since_ns);
  thread->slice.run_ns += ran;
  thread->ran_ns += ran;
  thread->run_since_exchange_ns += (__s64)ran;
  thread->since_ns = now;
}

static __always_inline void end_sleep(struct thread* thread, __u64 now) {
  const __u64 since = thread->since_ns;
  __u64 woken = thread->woken_ns ? thread->woken_ns : now;
  woken = woken < since ? since : woken > now ? now : woken;
  thread->woken_ns = 0;  // in case we miss the next wake-up
  classify_again(thread, woken);
  struct ws_wait wait = current_sleep(thread);
  wait.count = 1;
  wait.slept_ns = wait.longest_ns = woken - since;
  wait.delay_ns = now - woken;
  __u64 own_slice_from = thread->is_trainer ? EXACT_WAIT_NS : SLICE_NS;

  thread->partner = 0;
  if (wait.kind == WS_WAIT_CHANNEL && thread->by_packet) wait.kind = WS_WAIT_SOCKET;
  if (wait.kind == WS_WAIT_CHANNEL || (wait.kind == WS_WAIT_SOCKET && thread->waker)) {
    const bool by_stranger = thread->wake_kind == WS_WAIT_STRANGER;
    wait.who = thread->waker;
    if (wait.kind == WS_WAIT_CHANNEL) {
      wait.kind = thread->wake_kind;
    } else if (by_stranger) {
      wait.who |= WS_STRANGER;
    }
    own_slice_from = EXACT_WAIT_NS;
    thread->partner = by_stranger ? 0 : thread->waker;
    thread->run_since_exchange_ns = 0;
  } else if (wait.kind <= WS_WAIT_SYNC) {
    const struct ws_file_wait_key key = {wait.who, wait.kind};
    struct ws_histogram* histogram = find_or_add(&file_waits, &key, &no_waits);
    if (histogram) observe(histogram, wait.slept_ns);
  }

  const bool own_slice = now - since >= own_slice_from;
  if (own_slice) end_slice(thread, since);
  add_wait(thread, &wait, since);
  if (own_slice) end_slice(thread, now);
}

static __always_inline void switch_in(struct thread* thread, __u64 now) {
  if (now < thread->since_ns) now = thread->since_ns;
  const __u64 away = now - thread->since_ns;
  const bool hands_off = thread->partner && thread->run_since_exchange_ns < HAND_OFF_RUN_NS;
  if (thread->phase == WS_PHASE_SLEEPING) {
    end_sleep(thread, now);
  } else if (hands_off || (thread->place && away >= PLACED_PREEMPTION_NS)) {
    const struct ws_wait wait = {.kind = hands_off ? WS_WAIT_THREAD : WS_WAIT_OTHER,
                                 .who = hands_off ? thread->partner : 0,
                                 .place = thread->place,
                                 .delay_ns = away};
    add_wait(thread, &wait, thread->since_ns);
  } else {
    thread->slice.preempted_ns += away;
  }
  thread->phase = WS_PHASE_RUNNING;
  thread->since_ns = now;
}

static __always_inline void examine_stop(struct thread* thread, struct task_struct* task,
                                         bool with_stacks) {
  thread->place = 0;
  thread->is_trainer = false;
  if (thread->phase == WS_PHASE_SLEEPING) classify(thread, task, true);
  if (with_stacks) sample_switch(thread);
}

static __always_inline void switch_out(struct thread* thread, struct task_struct* task,
                                       bool preempted, __u64 now, bool with_stacks) {
  // We missed the switch-in: the thread was adopted just as it woke, or the kernel skipped us.
  // The scheduler's own count says how long it has run since.
  if (thread->phase == WS_PHASE_SLEEPING) {
    const __u64 arrived = now - (task->se.sum_exec_runtime - task->se.prev_sum_exec_runtime);
    switch_in(thread, arrived > thread->woken_ns ? arrived : thread->woken_ns);
  }
  stop_running(thread, now);
  if (now - thread->slice.start_ns >= SLICE_NS) end_slice(thread, now);
  // A task can be preempted after it has set a sleeping state.
  const bool sleeps = !preempted && task->__state != 0;
  thread->phase = sleeps ? WS_PHASE_SLEEPING : WS_PHASE_PREEMPTED;

  thread->repeats.current = 0;
  const __u64 signature = count_stop(&thread->repeats, now) ? signature_of(task, sleeps) : 0;
  if (signature) {
    const struct stop* like = stop_like(&thread->repeats, signature);
    if (like->signature == signature) return repeat_stop(thread, like);
  }
  examine_stop(thread, task, with_stacks);
  struct stop* stop = current_stop(&thread->repeats);
  if (stop) remember_stop(stop, thread, signature);
}

static __always_inline void begin_hand_off(struct thread* running, __u32 to, __u64 now) {
  running->partner = to;
  running->run_since_exchange_ns = (__s64)(running->since_ns - now);
}

static __always_inline void time_switch(bool preempted, struct task_struct* prev,
                                        struct task_struct* next, bool with_stacks) {
  struct thread* leaving = watched(prev);
  struct thread* arriving = watched(next);
  if (!leaving && !arriving) return;
  const __u64 now = bpf_ktime_get_ns();
  if (is_timed(leaving)) switch_out(leaving, prev, preempted, now, with_stacks);
  if (is_timed(arriving)) switch_in(arriving, now);
}

// `is_its_doing` says that no interrupt has only borrowed `current`. `waker` is its state, if any.
static __always_inline void examine_waker(struct thread* thread, struct task_struct* current,
                                          struct thread* waker, bool is_its_doing, __u64 now) {
  thread->waker = 0;
  thread->by_packet = false;
  thread->wake_kind = WS_WAIT_UNANSWERED;
  if ((current->flags & PF_KTHREAD) || !current->pid) return;
  if (is_its_doing) {
    look_for_daemon(thread, current);
  } else {
    thread->by_packet = sends_over_loopback(current, thread);
    if (!thread->by_packet) return;
  }
  if (waker) {
    thread->waker = waker->slice.tid;
    thread->wake_kind = current->flags & PF_EXITING ? WS_WAIT_THREAD_EXIT : WS_WAIT_THREAD;
    begin_hand_off(waker, thread->slice.tid, now);
  } else {
    thread->waker = process_id(current);
    thread->wake_kind = WS_WAIT_STRANGER;
  }
  remember_waker(thread, current);
}

static __always_inline void note_waker(const void* arguments, struct task_struct* task,
                                       bool with_stacks) {
  struct thread* thread = watched(task);
  if (!thread && !(with_stacks && has_interpreters)) return;
  struct task_struct* current = bpf_get_current_task_btf();
  __u64 now = 0;
  if (thread) {
    now = thread->woken_ns = bpf_ktime_get_ns();
    if (repeat_waker(thread, current, now)) return;
  }
  struct thread* waker = watched(current);
  const bool is_trainer = with_stacks && is_timed(waker) && waker->python.is_trainer;
  if (!thread && !is_trainer) return;
  const bool is_its_doing = current->pid && acts_on_its_own(current, arguments);
  if (thread) examine_waker(thread, current, waker, is_its_doing, now);
  if (is_trainer && is_its_doing) sample_waking(waker, now ?: bpf_ktime_get_ns());
}

// User space loads one pair or the other.
#define SWITCH_HOOKS(suffix, with_stacks)                                   \
  SEC("tp_btf/sched_switch")                                                \
  int BPF_PROG(on_switch##suffix, bool preempted, struct task_struct* prev, \
               struct task_struct* next) {                                  \
    METERED(WS_EXPENSE_SCHEDULER);                                          \
    time_switch(preempted, prev, next, with_stacks);                        \
    return 0;                                                               \
  }                                                                         \
  SEC("tp_btf/sched_waking")                                                \
  int BPF_PROG(on_waking##suffix, struct task_struct* task) {               \
    METERED(WS_EXPENSE_SCHEDULER);                                          \
    note_waker(ctx, task, with_stacks);                                     \
    return 0;                                                               \
  }
SWITCH_HOOKS(, false)
SWITCH_HOOKS(_with_stacks, true)

SEC("tp_btf/sched_process_fork")
int BPF_PROG(follow_fork, struct task_struct* parent, struct task_struct* child) {
  METERED(WS_EXPENSE_OTHER);
  struct thread* forker = watched(parent);
  if (!forker || (forker->outside && child->tgid != parent->tgid)) return 0;
  const __u64 now = bpf_ktime_get_ns();
  begin_hand_off(forker, thread_id(child), now);
  // If it lives until the next tick, the iterator can still take it in.
  if (!may_spend(forker, WS_RESOURCE_BIRTHS, child->pid == child->tgid)) {
    count_dropped(forker);
    return 0;
  }
  spend(forker, WS_RESOURCE_BIRTHS, 1);
  struct thread* thread = new_thread(child, now);
  if (!thread) {
    count_dropped(forker);
    return 0;
  }
  thread->spell = waking_spell();
  thread->share = forker->share;
  thread->outside = forker->outside;
  thread->parent_tid = forker->slice.tid;
  thread->phase = WS_PHASE_PREEMPTED;
  thread->since_ns = now;
  return 0;
}

// The state stays until the task is freed, since a task wakes others as it closes its files.
SEC("tp_btf/sched_process_exit")
int BPF_PROG(follow_exit, struct task_struct* task) {
  METERED(WS_EXPENSE_OTHER);
  struct thread* thread = watched(task);
  if (!thread) return 0;
  const __u64 now = bpf_ktime_get_ns();
  if (is_timed(thread)) {
    stop_running(thread, now);
    send_slice(thread, now);
  }
  thread->phase = WS_PHASE_GONE;
  struct ws_task record;
  describe(&record, task, thread, now);
  send(&record, sizeof(record));
  return 0;
}

// Names the filesystem behind a page fault. The argument became a folio in Linux 5.16, which has
// its mapping where a page does.
SEC("tp_btf/mm_filemap_add_to_page_cache")
int BPF_PROG(note_fault, struct page* page) {
  METERED(WS_EXPENSE_SCHEDULER);
  struct task_struct* task = bpf_get_current_task_btf();
  struct thread* thread = watched(task);
  if (!thread || thread->added_page || task_entry(task).call >= 0) return 0;
  thread->faulted_filesystem = BPF_CORE_READ(page, mapping, host, i_sb, s_dev);
  thread->added_page = true;
  return 0;
}

// Names the disk under a filesystem whose device number is anonymous, such as overlay or btrfs.
SEC("tp_btf/block_bio_queue")
int BPF_PROG(note_disk, struct bio* bio) {
  METERED(WS_EXPENSE_SCHEDULER);
  struct thread* thread = watched(bpf_get_current_task_btf());
  // Later bios are those that a stacked device sends to its members.
  if (!thread || thread->sent_bio) return 0;
  thread->last_disk = disk_number(bio->bi_bdev->bd_disk);
  thread->sent_bio = true;
  return 0;
}

// Linux 6.3 renamed this tracepoint.
SEC("tp_btf/io_uring_submit_sqe")
int note_ring_sqe(const __u64* arguments) {
  METERED(WS_EXPENSE_SCHEDULER);
  note_submission(arguments);
  return 0;
}

SEC("tp_btf/io_uring_submit_req")
int note_ring_request(const __u64* arguments) {
  METERED(WS_EXPENSE_SCHEDULER);
  note_submission(arguments);
  return 0;
}

SEC("tp_btf/io_uring_complete")
int note_ring_completion(const __u64* arguments) {
  METERED(WS_EXPENSE_SCHEDULER);
  complete_request(arguments);
  return 0;
}

// A new ring may have the address of an old one.
SEC("tp_btf/io_uring_create")
int forget_ring(const __u64* arguments) {
  METERED(WS_EXPENSE_SCHEDULER);
  const __u64 key = kernel_word_at(arguments + 1);
  bpf_map_delete_elem(&rings, &key);
  return 0;
}

// Reports each watched thread's unfinished slice, so that a hang shows while it lasts, and each
// other thread that wants a CPU. It also adopts and releases threads.
SEC("iter/task")
int snapshot_tasks(struct bpf_iter__task* ctx) {
  struct task_struct* task = ctx->task;
  if (!task || task->exit_state) return 0;
  const __u32 pid = process_id(task);
  if (pid == own_pid) return 0;
  const __u64 now = bpf_ktime_get_ns();
  struct thread* thread = reconsider(task, pid, now);
  if (!thread) {
    if (task->__state != 0) return 0;
    struct ws_rival rival = {.type = WS_RECORD_RIVAL, .pid = pid};
    BPF_CORE_READ_STR_INTO(&rival.name, task, comm);
    bpf_seq_write(ctx->meta->seq, &rival, sizeof(rival));
    return 0;
  }
  if (thread->phase == WS_PHASE_GONE) return 0;

  // Written in pieces, since a whole snapshot does not fit on the stack.
  struct {
    struct ws_task task;
    __u64 phase, phase_since_ns, asleep_since_ns, thread_pointer;
    struct ws_wait sleep;
  } head = {};
  _Static_assert(sizeof(head) == __builtin_offsetof(struct ws_snapshot, slice), "snapshot head");
  describe(&head.task, task, thread, now);
  // A thread that calls exec takes its leader's place.
  thread->slice.tid = head.task.tid;
  thread->leads = task->pid == task->tgid;
  head.phase = thread->phase;
  head.phase_since_ns = thread->since_ns;
  head.asleep_since_ns = thread->asleep_since_ns;
  head.thread_pointer = thread_pointer(task);
  head.sleep = current_sleep(thread);
  bpf_seq_write(ctx->meta->seq, &head, sizeof(head));
  bpf_seq_write(ctx->meta->seq, &thread->slice, sizeof(thread->slice));
  return 0;
}
