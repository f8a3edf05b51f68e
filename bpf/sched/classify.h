// Says what a sleeping task waits for, from its system call and that call's file. This needs no
// hook on system calls and none per filesystem.
#pragma once

#include "net.h"
#include "sched/async_io.h"

#include <bpf/bpf_endian.h>

// The call number is shifted up to where the stack pointers of one thread seldom differ.
enum { CALL_SITE_SHIFT = 23 };

enum { DNS_PORT = 53 };

enum {
  // A run of writes ends with a sleep for anything else, or with this much CPU time between two.
  WRITES_APART_NS = 20000000,
  // A page fault can sleep several times, with no more CPU time than this in between.
  WITHIN_ONE_FAULT_NS = 20000,
};

const volatile __u8 call_table[WS_CALL_TABLE_SIZE];

static __always_inline __u8 call_class(const struct entry* entry) {
  __u64 number = entry->call;
  barrier_var(number);
  return number < WS_CALL_TABLE_SIZE ? call_table[number] : WS_CALL_OTHER;
}

// Null for any other kind of file.
static __always_inline const struct sock* socket_of(const struct file* file) {
  if ((BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT) != S_IFSOCK) return NULL;
  const struct socket* socket = BPF_CORE_READ(file, private_data);
  return BPF_CORE_READ(socket, sk);
}

// For a file, a directory or a block device, sets thread->who and returns `file_kind`.
static __always_inline __u32 classify_descriptor(struct thread* thread,
                                                 const struct task_struct* task, __u32 fd,
                                                 __u32 file_kind) {
  const struct file* file = open_file(task, fd);
  if (!file) return WS_WAIT_OTHER;
  thread->who = filesystem_of_file(file);
  if (thread->who) return file_kind;
  if (file_kind == WS_WAIT_WRITE) thread->marks = WS_MARK_SENDS;
  const struct sock* sk = socket_of(file);
  if (!sk || BPF_CORE_READ(sk, __sk_common.skc_family) == AF_UNIX) return WS_WAIT_CHANNEL;
  if (BPF_CORE_READ(sk, __sk_common.skc_dport) == bpf_htons(DNS_PORT))
    thread->marks = WS_MARK_NAME_LOOKUP;
  return WS_WAIT_SOCKET;
}

// The kernel only says which mount a path is on while it walks that path. Afterwards, the best
// guess is the last filesystem that the thread waited on.
static __always_inline __u32 classify_path(struct thread* thread, const struct task_struct* task,
                                           __u32 kind) {
  const struct nameidata* walk = task->nameidata;
  // Opening a named pipe waits for its other end, and not for the filesystem.
  if (walk && (BPF_CORE_READ(walk, inode, i_mode) & S_IFMT) == S_IFIFO) return WS_WAIT_CHANNEL;
  thread->who = walk ? BPF_CORE_READ(walk, path.dentry, d_sb, s_dev) : thread->last_filesystem;
  return kind;
}

// A wait for any of several descriptors. It is marked, since a socket may be among them.
static __always_inline __u32 classify_events(struct thread* thread) {
  thread->detail = WS_SITE_AWAITS_EVENTS;
  return WS_WAIT_CHANNEL;
}

// A queue of requests with none for a file is an event loop's.
static __always_inline __u32 file_or_events(struct thread* thread, __u32 kind) {
  return kind == WS_WAIT_CHANNEL ? classify_events(thread) : kind;
}

// Python waits for a socket that has a time-out in poll, on that one descriptor.
static __always_inline __u32 classify_poll(struct thread* thread, const struct task_struct* task,
                                           const struct entry* entry, bool is_current) {
  const __u32 descriptors = entry->args[1];
  struct {
    __u32 fd;
    __u16 events;
  } polled = {};
  if (descriptors == 0) return WS_WAIT_TIMER;
  if (descriptors > 1 || !is_current ||
      bpf_probe_read_user(&polled, sizeof(polled), (const void*)entry->args[0])) {
    return classify_events(thread);
  }
  if (!(polled.events & POLLIN)) thread->marks = WS_MARK_SENDS;
  return classify_descriptor(thread, task, polled.fd, WS_WAIT_CHANNEL);
}

static __always_inline __u32 classify_fault(struct thread* thread, bool for_io) {
  const bool goes_on = thread->kind == WS_WAIT_FAULT &&
                       thread->ran_ns - thread->ran_until_sleep_ns < WITHIN_ONE_FAULT_NS;
  if (!for_io && !thread->added_page && !goes_on) return WS_WAIT_MEMORY;
  thread->who = thread->faulted_filesystem;
  return WS_WAIT_FAULT;
}

// The kernel copies between files through a pipe of the task's own, which is empty while it reads.
static __always_inline bool writes_its_copy(const struct task_struct* task) {
  const struct pipe_inode_info* pipe = task->splice_pipe;
  return pipe && BPF_CORE_READ(pipe, head) != BPF_CORE_READ(pipe, tail);
}

static __always_inline __u32 classify_call(struct thread* thread, const struct task_struct* task,
                                           const struct entry* entry, bool is_current) {
  const bool for_io = BPF_CORE_READ_BITFIELD(task, in_iowait);
  // io_uring's own threads keep the registers of the thread that started them.
  if (task->flags & PF_IO_WORKER)
    return task->nameidata ? classify_path(thread, task, WS_WAIT_METADATA) : WS_WAIT_OTHER;
  if (entry->call < 0) return classify_fault(thread, for_io);

  __u32 fd = entry->args[0];
  __u32 kind = WS_WAIT_METADATA;
  switch (call_class(entry)) {
    case WS_CALL_CHANNEL:
      return WS_WAIT_CHANNEL;
    case WS_CALL_LOCK:
      thread->marks = WS_MARK_FILE_LOCK;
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
    case WS_CALL_AIO_SUBMIT:
    case WS_CALL_AIO_WAIT:
      if (!is_current) return kind_of_lifetime(task);  // its memory is out of reach
      return file_or_events(thread,
                            classify_aio(thread, entry, call_class(entry) == WS_CALL_AIO_SUBMIT));
    case WS_CALL_RING:
      // Its requests were sent before we looked, so the ring's table lacks them.
      if (!is_current && for_io && kind_of_lifetime(task) != WS_WAIT_OTHER)
        return kind_of_lifetime(task);
      return file_or_events(thread, classify_ring(thread, task, entry));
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
    case WS_CALL_SEND_FILE:
      kind = writes_its_copy(task) ? WS_WAIT_WRITE : WS_WAIT_READ;
      if (kind == WS_WAIT_READ) fd = entry->args[1];
      break;
    case WS_CALL_COPY:
      kind = writes_its_copy(task) ? WS_WAIT_WRITE : WS_WAIT_READ;
      if (kind == WS_WAIT_WRITE) fd = entry->args[2];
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

// The bytes of the call in progress, which the task's count does not have yet. Only write() and
// pwrite() have them as an argument, and the calls that copy a file are never a log's.
static __always_inline __u64 bytes_being_written(const struct entry* entry) {
  const __u8 call = call_class(entry);
  if (call == WS_CALL_SEND_FILE || call == WS_CALL_COPY || call == WS_CALL_SYNC_ALL)
    return BULK_BYTES;
  return call == WS_CALL_WRITE ? entry->args[2] : 0;
}

static __always_inline void mark_small_write(struct thread* thread, __u64 being_written) {
  if (thread->kind < WS_WAIT_CHANGE || thread->kind > WS_WAIT_SYNC) return;
  if (thread->written - thread->written_before + being_written < BULK_BYTES)
    thread->marks = WS_MARK_SMALL_WRITE;
}

// Tells a log's writes and syncs from a checkpoint's.
static __always_inline void weigh_writes(struct thread* thread, const struct task_struct* task,
                                         const struct entry* entry, bool was_writing) {
  if (!bpf_core_field_exists(task->ioac.wchar)) return;
  if (!was_writing || thread->ran_ns - thread->ran_until_sleep_ns > WRITES_APART_NS)
    thread->written_before = thread->written;
  thread->written = task->ioac.wchar + thread->written_async;
  mark_small_write(thread, bytes_being_written(entry));
}

// Sets thread->kind, who, detail and marks.
static __always_inline void classify(struct thread* thread, struct task_struct* task,
                                     bool is_current) {
  const struct entry entry = task_entry(task);
  // A writer also looks files up, and waits for Python's lock.
  const bool was_writing = (thread->kind >= WS_WAIT_METADATA && thread->kind <= WS_WAIT_SYNC) ||
                           (thread->marks & WS_MARK_GIL);
  thread->who = 0;
  thread->detail = 0;
  thread->marks = 0;
  thread->awaited_ring = 0;
  thread->kind =
      task->__state & TASK_HALTED ? WS_WAIT_OTHER : classify_call(thread, task, &entry, is_current);
  if (thread->kind <= WS_WAIT_SYNC) {
    note_file_wait(thread);
  } else if (thread->kind <= WS_WAIT_TIMER) {
    // The depth of the user stack tells call sites apart without reading it.
    thread->who = 0;
    thread->detail |=
        (entry.stack_pointer ^ (entry.call << CALL_SITE_SHIFT)) & ~WS_SITE_AWAITS_EVENTS;
  }
  weigh_writes(thread, task, &entry, was_writing);
  thread->ran_until_sleep_ns = thread->ran_ns;
  thread->fuse_metadata = false;
  thread->sent_bio = false;
  thread->added_page = false;
}

// For a sleep that has just ended.
static __always_inline void classify_again(struct thread* thread, __u64 woken_ns) {
  const __u64 before = thread->written_async;
  if (!thread->awaited_ring || !reclassify_ring(thread, woken_ns)) return;
  note_file_wait(thread);
  thread->written += thread->written_async - before;
  mark_small_write(thread, 0);
}
