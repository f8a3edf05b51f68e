// The records of bpf/sched.bpf.c. Times are CLOCK_MONOTONIC nanoseconds.
#pragma once

#include "whystall/histogram.h"

// What a system call says about a sleep inside it. User space fills the table by call number, so
// the programs are the same on every architecture.
enum ws_call {
  WS_CALL_OTHER,
  WS_CALL_READ,       // the first argument is the descriptor
  WS_CALL_SEND_FILE,  // to the first, from the second
  WS_CALL_COPY,       // from the first, to the third
  WS_CALL_WRITE,      // first argument
  WS_CALL_SYNC,       // first argument
  WS_CALL_SYNC_ALL,   // no descriptor
  WS_CALL_INSPECT,    // metadata by descriptor
  WS_CALL_LOOKUP,     // metadata by path
  WS_CALL_LOOKUP_AT,  // by path, or by the descriptor in the first argument
  WS_CALL_OPEN_AT,    // flags in the third argument
  WS_CALL_CHANGE,     // rename, unlink and the like
  WS_CALL_CLOSE,
  WS_CALL_AIO_SUBMIT,
  WS_CALL_AIO_WAIT,
  WS_CALL_RING,  // io_uring
  WS_CALL_POLL,
  WS_CALL_SELECT,
  WS_CALL_EVENTS,   // epoll
  WS_CALL_CHANNEL,  // futex, wait4: only the waker tells what it was for
  WS_CALL_LOCK,     // on a file
  WS_CALL_SLEEP,
  WS_CALL_MEMORY,
};
enum { WS_CALL_TABLE_SIZE = 512 };

enum ws_wait_kind {
  // On a file. `who` is the filesystem's device number, `detail` the disk if the thread sent a bio.
  WS_WAIT_READ,
  WS_WAIT_FAULT,
  WS_WAIT_METADATA,
  WS_WAIT_CHANGE,  // metadata that alters the filesystem
  WS_WAIT_WRITE,
  WS_WAIT_SYNC,
  // On a pipe, lock, Unix socket or child. `detail` identifies the call site.
  WS_WAIT_CHANNEL,      // still in progress
  WS_WAIT_THREAD,       // ended by the watched thread `who`
  WS_WAIT_THREAD_EXIT,  // ended by that thread's exit
  WS_WAIT_STRANGER,     // ended by the process `who`, which is not watched
  WS_WAIT_UNANSWERED,   // ended by an interrupt: a time-out, a packet, a GPU
  // With a call site too.
  WS_WAIT_SOCKET,  // `who` ended it over loopback: a watched thread, or a process with WS_STRANGER
  WS_WAIT_TIMER,
  // The rest.
  WS_WAIT_MEMORY,
  WS_WAIT_OTHER,
};

// Set in the call site of a wait for any of several descriptors, as in an event loop.
enum { WS_SITE_AWAITS_EVENTS = 1 };

// No thread ID has this bit.
enum { WS_STRANGER = 1 << 29 };

enum ws_mark {
  WS_MARK_GIL = 1,          // it is for Python's global lock
  WS_MARK_SENDS = 2,        // for room in a pipe or a socket
  WS_MARK_SMALL_WRITE = 4,  // for a file that has just been given too little to be a checkpoint
  WS_MARK_FILE_LOCK = 8,
  WS_MARK_NAME_LOOKUP = 16,  // on a socket to a DNS server
};

// The sleeps of one kind within a slice.
struct ws_wait {
  __u8 kind;
  __u8 marks;
  __u16 count;
  __u32 who;
  __u32 detail;
  __u32 place;  // in the Python code of a trainer or a followed process, or 0
  __u64 slept_ns;
  __u64 longest_ns;
  __u64 delay_ns;  // waiting for a CPU afterwards
};
WS_ASSERT_SIZE(struct ws_wait, 40);

enum ws_record_type {
  WS_RECORD_SLICE,
  WS_RECORD_EXIT,
  WS_RECORD_STACK,
  WS_RECORD_PASS,
  WS_RECORD_RIVAL
};
enum { WS_SLICE_WAITS = 8 };

// How one thread spent a stretch of time. The ring buffer carries only the waits in use.
struct ws_slice {
  __u16 type;
  __u16 wait_count;
  __u32 tid;
  __u64 start_ns;
  __u64 end_ns;
  __u64 run_ns;
  __u64 preempted_ns;
  struct ws_wait waits[WS_SLICE_WAITS];
};
WS_ASSERT_SIZE(struct ws_slice, 360);

struct ws_task {
  __u16 type;
  __u8 forked;   // the process has not called exec since its fork
  __u8 outside;  // it is watched only since a job waits for it
  __u32 tid;
  __u32 pid;
  __u32 parent_pid;
  __u32 parent_tid;
  __u32 exec_count;
  __u32 user;
  __u32 share;
  __u64 started_ns;
  __u64 seen_ns;
  __u64 read_chars;  // through read(), cached or not
  char name[WS_NAME_SIZE];
};
WS_ASSERT_SIZE(struct ws_task, 72);

enum ws_phase { WS_PHASE_RUNNING, WS_PHASE_PREEMPTED, WS_PHASE_SLEEPING, WS_PHASE_GONE };

// From the task iterator: a thread that is not watched, and wants a CPU right now.
struct ws_rival {
  __u16 type;
  __u16 padding;
  __u32 pid;
  char name[WS_NAME_SIZE];
};
WS_ASSERT_SIZE(struct ws_rival, 24);

// From the task iterator: a watched thread.
struct ws_snapshot {
  struct ws_task task;
  __u64 phase;
  __u64 phase_since_ns;
  __u64 asleep_since_ns;  // if it was asleep when watching began
  __u64 thread_pointer;
  struct ws_wait sleep;
  struct ws_slice slice;
};
WS_ASSERT_SIZE(struct ws_snapshot, 504);

// Of an entry in the map of io_urings, which user space only empties.
enum { WS_RING_BYTES = 824 };

struct ws_file_wait_key {
  __u32 filesystem;
  __u32 kind;
};
WS_ASSERT_SIZE(struct ws_file_wait_key, 8);
