// Says what a sleeping task waits for, from its system call and that call's file. This needs no
// hook on system calls and none per filesystem.
#pragma once

#include "net.h"
#include "sched/thread.h"

// The call number is shifted up to where the stack pointers of one thread seldom differ.
enum { CALL_SITE_SHIFT = 23 };

const volatile __u8 call_table[WS_CALL_TABLE_SIZE];

static __always_inline struct file* open_file(const struct task_struct* task, __u32 fd) {
  const struct fdtable* table = task->files->fdt;
  struct file* file = NULL;
  if (fd < table->max_fds) bpf_probe_read_kernel(&file, sizeof(void*), table->fd + fd);
  return file;
}

// For a file, a directory or a block device, sets thread->who and returns `file_kind`.
static __always_inline __u32 classify_descriptor(struct thread* thread,
                                                 const struct task_struct* task, __u32 fd,
                                                 __u32 file_kind) {
  const struct file* file = open_file(task, fd);
  if (!file) return WS_WAIT_OTHER;
  const struct inode* inode = BPF_CORE_READ(file, f_inode);
  const __u32 type = BPF_CORE_READ(inode, i_mode) & S_IFMT;
  if (type == S_IFSOCK) {
    const struct socket* socket = BPF_CORE_READ(file, private_data);
    const bool local = BPF_CORE_READ(socket, sk, __sk_common.skc_family) == AF_UNIX;
    return local ? WS_WAIT_CHANNEL : WS_WAIT_SOCKET;
  }
  if (type != S_IFREG && type != S_IFDIR && type != S_IFBLK) return WS_WAIT_CHANNEL;
  // A device's own file lies in /dev, which says nothing of where its data is.
  thread->who = type == S_IFBLK ? BPF_CORE_READ(inode, i_rdev) : BPF_CORE_READ(inode, i_sb, s_dev);
  return file_kind;
}

// The kernel only says which mount a path is on while it walks that path. Afterwards, the best
// guess is the last filesystem that the thread waited on.
static __always_inline __u32 classify_path(struct thread* thread, const struct task_struct* task,
                                           __u32 kind) {
  const struct nameidata* walk = task->nameidata;
  thread->who = walk ? BPF_CORE_READ(walk, path.dentry, d_sb, s_dev) : thread->last_filesystem;
  return kind;
}

// A wait for any of several descriptors. It is marked, since a socket may be among them.
static __always_inline __u32 classify_events(struct thread* thread) {
  thread->detail = WS_SITE_AWAITS_EVENTS;
  return WS_WAIT_CHANNEL;
}

// Python waits for a socket that has a time-out in poll, on that one descriptor.
static __always_inline __u32 classify_poll(struct thread* thread, const struct task_struct* task,
                                           const struct entry* entry, bool is_current) {
  const __u32 descriptors = entry->args[1];
  __u32 fd = 0;
  if (descriptors == 0) return WS_WAIT_TIMER;
  if (descriptors > 1 || !is_current ||
      bpf_probe_read_user(&fd, sizeof(fd), (const void*)entry->args[0])) {
    return classify_events(thread);
  }
  return classify_descriptor(thread, task, fd, WS_WAIT_CHANNEL);
}

static __always_inline __u32 classify_fault(struct thread* thread, bool for_io) {
  if (!for_io && !thread->added_page) return WS_WAIT_MEMORY;
  thread->who = thread->faulted_filesystem;
  return WS_WAIT_FAULT;
}

static __always_inline __u32 classify_call(struct thread* thread, const struct task_struct* task,
                                           const struct entry* entry, bool is_current) {
  const bool for_io = BPF_CORE_READ_BITFIELD(task, in_iowait);
  __u64 number = entry->call;
  if (entry->call < 0) return classify_fault(thread, for_io);
  barrier_var(number);
  const __u8 call = number < WS_CALL_TABLE_SIZE ? call_table[number] : WS_CALL_OTHER;

  __u32 fd = entry->args[0];
  __u32 kind = WS_WAIT_METADATA;
  switch (call) {
    case WS_CALL_CHANNEL:
      return WS_WAIT_CHANNEL;
    case WS_CALL_SLEEP:
      return WS_WAIT_TIMER;
    case WS_CALL_SELECT:
      return fd ? classify_events(thread) : WS_WAIT_TIMER;
    case WS_CALL_EVENTS:
      return classify_events(thread);
    case WS_CALL_POLL:
      return classify_poll(thread, task, entry, is_current);
    case WS_CALL_MEMORY:
      return classify_fault(thread, for_io);
    case WS_CALL_ASYNC_IO:
      return WS_WAIT_READ;
    case WS_CALL_SYNC_ALL:
      return classify_path(thread, task, WS_WAIT_SYNC);
    case WS_CALL_LOOKUP:
      return classify_path(thread, task, WS_WAIT_METADATA);
    case WS_CALL_CHANGE:
      return classify_path(thread, task, WS_WAIT_CHANGE);
    case WS_CALL_OPEN_AT:
      return classify_path(thread, task, entry->args[2] & O_CREAT ? WS_WAIT_CHANGE : kind);
    case WS_CALL_CLOSE:  // network filesystems write back here
      return classify_path(thread, task, thread->last_wrote ? WS_WAIT_WRITE : kind);
    case WS_CALL_LOOKUP_AT:
      if (task->nameidata || (__s32)fd < 0) return classify_path(thread, task, kind);
      break;
    case WS_CALL_INSPECT:
      break;
    case WS_CALL_READ_SECOND:
      fd = entry->args[1];
      kind = WS_WAIT_READ;
      break;
    case WS_CALL_READ:
      kind = WS_WAIT_READ;
      break;
    case WS_CALL_WRITE:
      kind = WS_WAIT_WRITE;
      break;
    case WS_CALL_SYNC:
      kind = WS_WAIT_SYNC;
      break;
    default:
      return for_io ? WS_WAIT_READ : WS_WAIT_OTHER;
  }
  return classify_descriptor(thread, task, fd, kind);
}

static __always_inline void note_file_wait(struct thread* thread) {
  // FUSE checks a file's attributes inside read().
  if (thread->fuse_metadata && thread->kind == WS_WAIT_READ) thread->kind = WS_WAIT_METADATA;
  // One bio can be followed by several sleeps, so the disk is kept while the filesystem stays.
  if (thread->sent_bio) thread->last_disk_filesystem = thread->who;
  thread->detail = thread->last_disk_filesystem == thread->who ? thread->last_disk : 0;
  if (thread->who) thread->last_filesystem = thread->who;
  thread->last_wrote = thread->kind >= WS_WAIT_CHANGE;
}

// Sets thread->kind, who and detail.
static __always_inline void classify(struct thread* thread, struct task_struct* task,
                                     bool is_current) {
  const struct entry entry = task_entry(task);
  thread->who = 0;
  thread->detail = 0;
  thread->kind =
      task->__state & TASK_HALTED ? WS_WAIT_OTHER : classify_call(thread, task, &entry, is_current);
  if (thread->kind <= WS_WAIT_SYNC) {
    note_file_wait(thread);
  } else if (thread->kind == WS_WAIT_CHANNEL) {
    // The depth of the user stack tells call sites apart without reading it.
    thread->who = 0;
    thread->detail |=
        (entry.stack_pointer ^ (entry.call << CALL_SITE_SHIFT)) & ~WS_SITE_AWAITS_EVENTS;
  }
  thread->fuse_metadata = false;
  thread->sent_bio = false;
  thread->added_page = false;
}
