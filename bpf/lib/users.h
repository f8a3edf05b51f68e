#pragma once

#include "lib/kernel.h"

enum { DEEPEST_USER_NAMESPACE = 33 };

// The user whose share a task draws on. Within a user namespace, one user can have thousands of
// IDs, so that is the user who made the outermost.
__noinline __u32 user_behind(__u64 address) {
  const struct cred* cred = BPF_CORE_READ((const struct task_struct*)address, real_cred);
  __u32 user = BPF_CORE_READ(cred, uid.val);
  const struct user_namespace* space = BPF_CORE_READ(cred, user_ns);
  for (int i = 0; i < DEEPEST_USER_NAMESPACE && BPF_CORE_READ(space, level) > 0; ++i) {
    user = BPF_CORE_READ(space, owner.val);
    space = BPF_CORE_READ(space, parent);
  }
  return user;
}

static __always_inline __u32 user_of(const struct task_struct* task) {
  const __u64 leader = (__u64)BPF_CORE_READ(task, group_leader);
  return user_behind(leader);
}
