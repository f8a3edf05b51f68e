// Finds the process behind a FUSE mount: it wakes the mount's users by writing to /dev/fuse. This
// needs none of FUSE's tracepoints or types.
#pragma once

#include "sched/classify.h"

enum { FUSE_DEVICE = 10 << MINORBITS | 229 };  // /dev/fuse

PREALLOCATED_HASH_MAP(fuse_daemons, __u32, __u32, 256);  // from filesystem to process

static __always_inline bool is_fuse_device(const struct task_struct* task, __u32 fd) {
  const struct file* file = open_file(task, fd);
  return file && BPF_CORE_READ(file, f_inode, i_rdev) == FUSE_DEVICE;
}

static __always_inline void look_for_daemon(const struct thread* sleeper,
                                            struct task_struct* waker) {
  const __u32 filesystem = sleeper->who;
  const bool has_no_disk = filesystem && !(filesystem >> MINORBITS);
  if (sleeper->phase != WS_PHASE_SLEEPING || sleeper->kind > WS_WAIT_SYNC || !has_no_disk) return;
  const __u32 pid = process_id(waker);
  const __u32* known = bpf_map_lookup_elem(&fuse_daemons, &filesystem);
  if (!pid || (known && *known == pid)) return;
  // The descriptor is the first argument of write() and the third of splice().
  const struct entry entry = task_entry(waker);
  if (is_fuse_device(waker, entry.args[0]) || is_fuse_device(waker, entry.args[2])) {
    bpf_map_update_elem(&fuse_daemons, &filesystem, &pid, 0);
  }
}
