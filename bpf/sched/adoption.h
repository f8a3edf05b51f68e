// Decides, as the task iterator meets each thread, whether it is watched and on which share.
#pragma once

#include "sched/rests.h"
#include "sched/shares.h"

enum {
  // The verifier needs a bound. A process that is further from a root is not adopted.
  MAX_ANCESTORS = 32,
  IDLE_AFTER_SECONDS = 5,
  // A library may start a pool with a thread for each CPU, and never give it any work.
  HARDLY_RAN_NS = 500000,
};

// Each maps a process to a slot of `shares`.
HASH_MAP(roots, __u32, __u32, 4096);     // to be watched with their descendants
HASH_MAP(outsiders, __u32, __u32, 256);  // to be watched without them
HASH_MAP(moved, __u32, __u32, 4096);     // watched already

// These save the lookups in a pass that has no need of them.
__u32 has_roots;  // or outsiders
__u32 has_moves;
__u32 has_strays;  // threads of watched jobs that are not watched themselves

// The iterator meets a task again if its record did not fit into the buffer. User space clears this
// before each pass.
__u32 last_counted;

struct placing {
  __u32 slot;
  bool outside;
};

static __always_inline bool place_by_root(const struct task_struct* task, struct placing* placing) {
  for (int i = 0; i < MAX_ANCESTORS; ++i) {
    const __u32 pid = process_id(task);
    if (!pid) return false;
    const __u32* slot = bpf_map_lookup_elem(&roots, &pid);
    if (slot) {
      *placing = (struct placing){*slot, false};
      return true;
    }
    task = task->real_parent;
  }
  return false;
}

static __always_inline bool place_by_relative(struct task_struct* task, struct placing* placing) {
  const bool leads = task->pid == task->tgid;
  const struct thread* relative =
      leads ? watched(task->real_parent->group_leader) : watched(task->group_leader);
  if (!relative || (leads && relative->outside)) return false;
  *placing = (struct placing){relative->share, relative->outside};
  return true;
}

// Returns false if it is not to be watched. `thread` is its state if it is watched already.
static __always_inline bool place(struct task_struct* task, const struct thread* thread, __u32 pid,
                                  struct placing* placing) {
  if (!thread && (task->flags & (PF_KTHREAD | PF_EXITING))) return false;
  bool is_placed = thread != NULL;
  if (thread) *placing = (struct placing){thread->share, thread->outside};
  if (!is_placed && (has_strays || has_roots)) is_placed = place_by_relative(task, placing);
  // An outsider can turn out to be a job.
  if (has_roots && (!is_placed || placing->outside) && place_by_root(task, placing)) return true;
  if (!is_placed) {
    const __u32* slot = has_roots ? bpf_map_lookup_elem(&outsiders, &pid) : NULL;
    if (slot) *placing = (struct placing){*slot, true};
    return slot != NULL;
  }
  const __u32* slot = has_moves ? bpf_map_lookup_elem(&moved, &pid) : NULL;
  if (slot) placing->slot = *slot;
  return placing->slot != WS_RELEASED;
}

static __always_inline bool has_room(__u32 slot, const struct task_struct* task,
                                     const struct thread* thread) {
  struct ws_share* share = share_in(slot);
  if (!share) return false;
  __u32 *count = &share->threads[WS_WORTH_ACTIVE], room = share->room[WS_WORTH_ACTIVE];
  if (task->pid == task->tgid || (thread && is_main(thread))) {
    count = &share->threads[WS_WORTH_MAIN];
    room = share->room[WS_WORTH_MAIN];
  } else if (task->__state != 0 && (task->se.sum_exec_runtime < HARDLY_RAN_NS ||
                                    time_off_cpu(task) > IDLE_AFTER_SECONDS * 1000000000ULL)) {
    count = &share->threads[WS_WORTH_IDLE];
    room = share->room[WS_WORTH_IDLE];
  }
  if (last_counted != task->pid) ++*count;
  last_counted = task->pid;
  return *count <= room;
}

// Starts or stops watching the task, and returns its state if it is watched afterwards.
static __always_inline struct thread* reconsider(struct task_struct* task, __u32 pid, __u64 now) {
  struct thread* thread = watched(task);
  struct placing placing = {};
  if (!place(task, thread, pid, &placing) || !has_room(placing.slot, task, thread)) {
    if (thread) bpf_task_storage_delete(&threads, task);
    return NULL;
  }
  const bool is_new = !thread;
  if (is_new) thread = new_thread(task, now);
  if (!thread) {
    count_dropped_in(placing.slot);
    return NULL;
  }
  if (is_new) {
    thread->spell = spell;
    const __u64 asleep = task->__state != 0 ? time_off_cpu(task) : 0;
    if (asleep && asleep < now) thread->asleep_since_ns = now - asleep;
  }
  if (take_up(thread, task, now) || is_new) guess_phase(thread, task);
  barrier();  // the hooks take it over from here
  thread->spell = waking_spell();
  thread->share = placing.slot;
  thread->outside = placing.outside;
  if (!thread->since_ns) thread->since_ns = now;
  return thread;
}
