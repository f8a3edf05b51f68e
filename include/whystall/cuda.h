// The tables of bpf/cuda.bpf.c, and what each of its probes is told.
#pragma once

#include "whystall/abi.h"

enum ws_cuda_call {
  // Copies and reads have their size in the third argument. A copy's detail is its direction.
  WS_CUDA_COPY,
  WS_CUDA_COPY_ASYNC,
  WS_CUDA_STREAM_SYNC,
  WS_CUDA_OTHER_SYNC,
  WS_CUDA_FILE_READ,
  // These have a ws_collective as their detail.
  WS_NCCL_TWO_BUFFERS,
  WS_NCCL_ONE_BUFFER,
};

enum ws_copy_direction {
  WS_TO_DEVICE,
  WS_TO_HOST,
  WS_ON_DEVICE,
  WS_INFERRED,  // by the driver, from the addresses
  WS_COPY_DIRECTIONS,
};

enum ws_collective {
  WS_ALL_REDUCE,
  WS_ALL_GATHER,
  WS_REDUCE_SCATTER,
  WS_ALL_TO_ALL,
  WS_BROADCAST,
  WS_REDUCE,
  WS_GATHER,
  WS_SCATTER,
  WS_SEND,
  WS_RECEIVE,
  WS_COLLECTIVES,
};

enum {
  WS_PROBE_IN_DRIVER = 1,  // else a copy's direction is its fourth argument
  WS_PROBE_TIMED = 2,      // the places that it returns to are to be probed too
};

// A probe's cookie. One at a call site has only the first two.
struct ws_probe {
  __u8 process;  // its row
  __u8 number;   // of the call site, or of the function in its library
  __u8 library;
  __u8 call;
  __u8 detail;
  __u8 flags;
  __u16 unused;
};
WS_ASSERT_SIZE(struct ws_probe, 8);

enum {
  WS_CUDA_PROCESSES = 256,  // all that ws_probe can number
  WS_CUDA_THREADS = 1024,
  WS_CALL_SITES = 64,
  WS_NEW_SITE_BITS = 4,
  WS_SITE_REACH = 8,  // bytes of code on each side of a return address

// How many words, from its first stack pointer down, may hold a function's return address. On
// arm64 that comes in a register, which the function saves somewhere in its frame.
#if defined(__TARGET_ARCH_x86) || defined(__x86_64__)
  WS_RETURN_ADDRESS_WORDS = 1,
#else
  WS_RETURN_ADDRESS_WORDS = 128,
#endif
};

// arm64 may sign a saved address in its high bits.
static inline int ws_is_same_address(__u64 saved, __u64 address) {
  return (saved ^ address) << 16 == 0;
}

// An address that a call returns to, which user space has probed or refused.
struct ws_call_site {
  __u64 address;
  __u16 is_probed;
  __u16 was_used;  // since user space last cleared this
  __u32 strays;    // passes that ended no call
};

// One that BPF has met. User space clears its address once it has dealt with it.
struct ws_new_site {
  __u64 address;
  __u8 code[2 * WS_SITE_REACH];
};

// Each process has a row of its own, so that none can crowd out another.
struct ws_cuda_process {
  __u32 pid;
  __s32 room_for_threads;
  __u64 untimed_at_ns;  // when a call last began whose end was not seen
  struct ws_call_site sites[WS_CALL_SITES];
  struct ws_new_site new_sites[1 << WS_NEW_SITE_BITS];
};
WS_ASSERT_SIZE(struct ws_cuda_process, 1424);

// A thread's latest call, other than those that were made within another.
struct ws_open_call {
  __u64 began_ns;  // 0 once it has ended, and if its end will not be seen
  __u64 stack_pointer;
  __u64 return_address;
};

struct ws_calls {
  __u64 count;
  __u64 bytes;
};

enum ws_cuda_time {
  // In copies to the device, and in the sync that follows one at once. The first may include a wait
  // for earlier kernels. The second cannot, since the thread had only just waited for them all.
  WS_TIME_COPYING,
  WS_TIME_COPYING_DRAINED,
  WS_TIME_SYNCING,  // in other syncs and copies
  WS_TIME_READING,
  WS_CUDA_TIMES,
};

struct ws_cuda_thread {
  __u32 pid;
  __u32 time;  // which one the call in progress counts as
  struct ws_open_call call;
  __u64 times[WS_CUDA_TIMES];

  struct ws_calls copies[WS_COPY_DIRECTIONS];
  struct ws_calls collectives[WS_COLLECTIVES];
  struct ws_calls file_reads;
  __u64 syncs;

  // Of the bytes to the device.
  __u64 serial_bytes;   // on the default stream, where no kernel runs meanwhile
  __u64 staged_bytes;   // held up the asynchronous call, as only pageable memory does
  __u64 awaited_bytes;  // the thread waited until they were there

  // The rest is the programs' working state, which user space does not read.
  __u64 probe, bytes;  // of that call
  __u64 unawaited_bytes;
  __u64 copied_at_cpu_ns;  // the thread's CPU time after its last copy to the device
  __u64 drained_until_cpu_ns;
  __u64 broadcast_stack_pointer;
  __u32 copy_time;
  __u32 may_jump_to_driver;
};
WS_ASSERT_SIZE(struct ws_cuda_thread, 392);
