// The map of bpf/cuda.bpf.c, and what each of its probes is told.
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
  WS_PROBE_TIMED = 2,      // its return is probed too
};

// A probe's cookie.
struct ws_probe {
  __u32 pid;
  __u8 library;  // with the next, tells the probes of a process apart
  __u8 function;
  __u8 call;
  __u8 detail_and_flags;  // four bits each, the flags high
};
WS_ASSERT_SIZE(struct ws_probe, 8);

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
  __u32 time;     // which one the call in progress counts as
  __u64 call_ns;  // when that began; 0 if there is none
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
  __u64 probe, stack_pointer, bytes;  // of the call in progress
  __u64 unawaited_bytes;
  __u64 copied_at_cpu_ns;  // the thread's CPU time after its last copy to the device
  __u64 drained_until_cpu_ns;
  __u64 broadcast_stack_pointer;
  __u32 copy_time;
  __u32 uses_runtime;
};
WS_ASSERT_SIZE(struct ws_cuda_thread, 384);
