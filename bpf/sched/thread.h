// The state kept for each watched thread. It lives in task storage, so it goes with the task and a
// reused thread ID inherits nothing.
#pragma once

#include "lib/maps.h"
#include "lib/pids.h"
#include "lib/users.h"
#include "python/thread.h"
#include "sched/awaited.h"
#include "whystall/sched.h"

// For sched/aio.h.
struct aio_history {
  struct mixture mixture;
  __u64 looked_through_ns;
  __u64 read_bytes, write_bytes;  // the task's counts at its last wait for completions
};

// For sched/repeats.h.
enum { REMEMBERED_STOPS = 4 };
struct stop {
  __u64 signature;  // 0 while it is free
  __u32 detail, place;
  __u32 waking_task, waker;
  __u8 kind, marks, wake_kind;
  bool is_trainer, by_packet;
};
struct repeats {
  __u64 window_ends_ns;
  __u32 stops;    // in this window, with a head start if the last had many
  __u32 current;  // counted from 1
  struct stop remembered[REMEMBERED_STOPS];
};

struct thread {
  __u64 since_ns;  // when the phase began; 0 until the state is ready
  __u32 phase;
  __u32 spell, switches;  // see sched/rests.h

  // The last wake-up. It can arrive before the switch-out that it belongs to, so it is only read
  // at the next switch-in.
  __u32 wake_kind;
  __u64 woken_ns;
  __u32 waker;
  bool by_packet;

  // The thread that this one last exchanged a wake-up with, and the CPU time used since.
  __u32 partner;
  __s64 run_since_exchange_ns;

  __u64 asleep_since_ns;  // see ws_snapshot

  __u64 ran_ns;  // total CPU time, up to since_ns

  // What the current or last sleep was for.
  __u32 kind, who, detail, marks;

  // Set by python/sampling.h at each switch-out: where in its code the thread is, and whether
  // each of its long sleeps is worth a slice of its own.
  __u32 place;
  bool is_trainer;

  bool outside;  // of any job, so the processes that it starts are not followed
  bool leads;    // it is its process's first thread
  __u32 share;   // its slot in sched/shares.h

  struct repeats repeats;

  // Its count of bytes written, at its last sleep and before its present run of writes.
  __u64 written, written_before;
  __u64 written_async;  // which the kernel leaves out of that count
  __u64 ran_until_sleep_ns;

  // Clues for sleeps whose system call names no file.
  __u32 last_filesystem;
  __u32 faulted_filesystem;
  __u32 last_disk, last_disk_filesystem;
  bool fuse_metadata, sent_bio, added_page, last_wrote;
  struct aio_history aio;
  __u64 awaited_ring;  // the io_uring that it sleeps on, if no file was seen there

  __u32 parent_pid, parent_tid;  // at birth, since orphans are reparented
  struct python_thread python;
  struct ws_slice slice;
};

struct {
  __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __type(key, int);
  __type(value, struct thread);
} threads SEC(".maps");

static __always_inline struct thread* watched(struct task_struct* task) {
  // Most tasks have no storage at all, and this test is far cheaper than the helper.
  if (!task->bpf_storage) return NULL;
  struct thread* thread = bpf_task_storage_get(&threads, task, NULL, 0);
  return thread && thread->since_ns ? thread : NULL;
}

static __always_inline struct ws_wait current_sleep(const struct thread* thread) {
  return (struct ws_wait){.kind = thread->kind,
                          .marks = thread->marks,
                          .who = thread->who,
                          .detail = thread->detail,
                          .place = thread->place};
}

// The caller sets the phase and then since_ns.
static __always_inline struct thread* new_thread(struct task_struct* task, __u64 now) {
  struct thread* thread =
      bpf_task_storage_get(&threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
  if (!thread) return NULL;
  thread->parent_pid = process_id(task->real_parent);
  thread->parent_tid = thread_id(task->real_parent);
  thread->leads = task->pid == task->tgid;
  thread->wake_kind = WS_WAIT_UNANSWERED;
  thread->slice.tid = thread_id(task);
  thread->slice.start_ns = now;
  return thread;
}

static __always_inline void describe(struct ws_task* out, const struct task_struct* task,
                                     const struct thread* thread, __u64 now) {
  *out = (struct ws_task){
      .type = WS_RECORD_EXIT,
      .forked = (task->group_leader->flags & PF_FORKNOEXEC) != 0,
      .outside = thread->outside,
      .tid = thread_id(task),
      .pid = process_id(task),
      .parent_pid = thread->parent_pid,
      .parent_tid = thread->parent_tid,
      .exec_count = task->self_exec_id,
      .user = user_of(task),
      .share = thread->share,
      .started_ns = task->start_time,
      .seen_ns = now,
      .read_chars = task_read_chars(task),
  };
  BPF_CORE_READ_STR_INTO(&out->name, task, comm);
}
