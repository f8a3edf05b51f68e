// Processes and threads as our own PID namespace numbers them, which is how /proc shows them to us.
#pragma once

#include "lib/kernel.h"

enum { DEEPEST_PID_NAMESPACE = 32 };

// The inode of our PID namespace, or 0 for the host's. It is a constant, so on the host the
// verifier removes the search below.
const volatile __u32 pid_namespace;

// A `struct pid` ends in one number for each level of namespace. Returns 0 if ours is not among
// them.
__noinline __u32 number_in_our_namespace(__u64 address) {
  const struct pid* pid = (const void*)address;
  const __u32 deepest = BPF_CORE_READ(pid, level);
  const char* numbers = (const char*)pid + bpf_core_field_offset(pid->numbers);
  for (__u32 level = 1; level <= DEEPEST_PID_NAMESPACE && level <= deepest; ++level) {
    const struct upid* one =
        (const void*)(numbers + (__u64)level * bpf_core_type_size(struct upid));
    if (BPF_CORE_READ(one, ns, ns.inum) == pid_namespace) return BPF_CORE_READ(one, nr);
  }
  return 0;
}

// Both are 0 for a task outside our namespace.
static __always_inline __u32 thread_id(const struct task_struct* task) {
  if (!pid_namespace) return task->pid;
  return number_in_our_namespace((__u64)BPF_CORE_READ(task, thread_pid));
}

static __always_inline __u32 process_id(const struct task_struct* task) {
  if (!pid_namespace) return task->tgid;
  return number_in_our_namespace((__u64)BPF_CORE_READ(task, group_leader, thread_pid));
}
