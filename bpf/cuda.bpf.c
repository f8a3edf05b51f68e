// Calls to CUDA, NCCL and cuFile, by thread. Two programs serve every function: a probe's cookie
// says which it is on. Only sizes and kinds are read, never a buffer.
//
// A call's length is not its copy's: an asynchronous copy is only queued, and a sync also waits for
// earlier kernels. Launches are too frequent to probe. So the thread's CPU time between calls
// stands in for them: if it used next to none since the GPU was last drained, it launched nothing,
// and its wait is for the copy alone.
#include "cuda/call_sites.h"
#include "sched/thread.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

enum {
  // Two amounts of CPU time in which a thread is taken to have launched no kernel that matters.
  // From a copy to its own sync, or to the next copy:
  AT_ONCE_NS = 200000,
  // From the sync that ends a step to the first copy of the next:
  BETWEEN_STEPS_NS = 5000000,

  // An asynchronous copy from pageable memory is staged through a buffer, which holds up the call.
  // It is known by being large, and by taking longer than both queueing and the fastest link would.
  SMALLEST_STAGED_BYTES = 1 << 20,
  LONGEST_ENQUEUE_NS = 100000,
  FASTEST_BYTES_PER_NS = 64,  // PCIe 5.0 with 16 lanes

  LAST_DEFAULT_STREAM = 2,  // null, legacy and per-thread
  // A call this little deeper in the stack than ncclBcast was is taken to be made by it.
  LARGEST_FRAME = 1024,
};

// Allocated in advance, which kernels before 6.1 insist on for a uprobe.
PREALLOCATED_HASH_MAP(callers, __u32, struct ws_cuda_thread, WS_CUDA_THREADS);

static const struct ws_cuda_thread new_caller;

struct hit {
  union {
    __u64 cookie;
    struct ws_probe probe;
  };
  __u64 now;
  __u64 cpu_ns;
};

// Null in another process, where a probe can fire because it shares the file.
static __always_inline struct ws_cuda_process* process_of(struct pt_regs* ctx, struct hit* hit) {
  hit->cookie = bpf_get_attach_cookie(ctx);
  struct ws_cuda_process* process = &processes[hit->probe.process];
  if (process->pid != process_id(bpf_get_current_task_btf())) process = NULL;
  barrier_var(
      process);  // or the PID is tested again in its place, which the verifier cannot follow
  return process;
}

// Returns the thread's ID, or 0 if it is not watched.
static __always_inline __u32 read_clocks(struct hit* hit) {
  const struct thread* thread = watched(bpf_get_current_task_btf());
  if (!thread) return 0;
  hit->now = bpf_ktime_get_ns();
  hit->cpu_ns = thread->ran_ns + (hit->now > thread->since_ns ? hit->now - thread->since_ns : 0);
  return thread->slice.tid;
}

static __always_inline struct ws_cuda_thread* caller_in(struct ws_cuda_process* process,
                                                        __u32 tid) {
  struct ws_cuda_thread* caller = bpf_map_lookup_elem(&callers, &tid);
  if (!caller && process->room_for_threads > 0) {
    __sync_fetch_and_add(&process->room_for_threads, -1);
    caller = find_or_add(&callers, &tid, &new_caller);
  }
  if (caller) caller->pid = process->pid;
  return caller;
}

static __always_inline bool has_flag(const struct hit* hit, __u32 flag) {
  return hit->probe.flags & flag;
}

static __always_inline void count_in(struct ws_calls* table, __u64 size, __u64 index, __u64 bytes) {
  barrier_var(index);
  if (index >= size) return;
  ++table[index].count;
  table[index].bytes += bytes;
}

static __always_inline __u64 element_size(__u32 type) {
  const __u64 sizes = 0x112842884411;  // one hex digit for each ncclDataType_t, from the right
  return type < 12 ? sizes >> (4 * type) & 0xf : 0;
}

static __always_inline void count_collective(struct ws_cuda_thread* caller, const struct hit* hit,
                                             const struct user_call* call) {
  const bool has_one = hit->probe.call == WS_NCCL_ONE_BUFFER;
  const __u64 bytes = has_one ? call->args[1] * element_size(call->args[2])
                              : call->args[2] * element_size(call->args[3]);
  // ncclBcast calls ncclBroadcast, unless the compiler has inlined that.
  const __u64 outer = caller->broadcast_stack_pointer;
  const bool is_broadcast = hit->probe.detail == WS_BROADCAST;
  caller->broadcast_stack_pointer = is_broadcast && has_one ? call->stack_pointer : 0;
  if (is_broadcast && !has_one && outer - call->stack_pointer < LARGEST_FRAME) return;
  count_in(caller->collectives, WS_COLLECTIVES, hit->probe.detail, bytes);
}

// The runtime calls the driver, which may be a shim that calls another. The outermost call counts.
static __always_inline bool is_nested(const struct ws_cuda_thread* caller, const struct hit* hit,
                                      const struct user_call* call) {
  const struct ws_open_call* outer = &caller->call;
  const bool in_driver = has_flag(hit, WS_PROBE_IN_DRIVER);
  if (call->stack_pointer > outer->stack_pointer) return false;
  if (call->stack_pointer < outer->stack_pointer)
    return (outer->began_ns || in_driver) && is_on_stack(outer);
  // A tail call. Where the outer call's end is not seen, the next call from the same place looks no
  // different, so a call to the runtime is taken to make only one.
  return in_driver && call->return_address == outer->return_address &&
         hit->cookie != caller->probe && (outer->began_ns || caller->may_jump_to_driver);
}

static __always_inline bool follows_copy(const struct ws_cuda_thread* caller,
                                         const struct hit* hit) {
  return caller->unawaited_bytes && hit->cpu_ns - caller->copied_at_cpu_ns < AT_ONCE_NS;
}

static __always_inline __u32 direction_of(const struct hit* hit, __u32 kind) {
  if (has_flag(hit, WS_PROBE_IN_DRIVER)) return hit->probe.detail;
  return kind >= 1 && kind <= 3 ? kind - 1 : WS_INFERRED;  // cudaMemcpyKind
}

// This and begin_sync() return the ws_cuda_time to which the call's length is added.
static __always_inline __u32 begin_copy(struct ws_cuda_thread* caller, const struct hit* hit,
                                        const struct user_call* call) {
  const __u32 direction = direction_of(hit, call->args[3]);
  const __u64 bytes = call->args[2];
  count_in(caller->copies, WS_COPY_DIRECTIONS, direction, bytes);
  if (direction != WS_TO_DEVICE) {
    caller->unawaited_bytes = 0;
    return WS_TIME_SYNCING;
  }

  const __u64 stream = has_flag(hit, WS_PROBE_IN_DRIVER) ? call->args[3] : call->args[4];
  const bool blocks = hit->probe.call == WS_CUDA_COPY;
  if (blocks || stream <= LAST_DEFAULT_STREAM) caller->serial_bytes += bytes;
  if (!follows_copy(caller, hit)) {
    caller->unawaited_bytes = 0;
    caller->copy_time =
        hit->cpu_ns < caller->drained_until_cpu_ns ? WS_TIME_COPYING_DRAINED : WS_TIME_COPYING;
  }
  caller->unawaited_bytes += bytes;
  caller->bytes = bytes;
  return caller->copy_time;
}

static __always_inline __u32 begin_sync(struct ws_cuda_thread* caller, const struct hit* hit) {
  ++caller->syncs;
  if (hit->probe.call == WS_CUDA_STREAM_SYNC && follows_copy(caller, hit)) return caller->copy_time;
  caller->unawaited_bytes = 0;
  return WS_TIME_SYNCING;
}

SEC("uprobe")
int enter_call(struct pt_regs* ctx) {
  struct hit hit;
  struct ws_cuda_process* process = process_of(ctx, &hit);
  const __u32 tid = process ? read_clocks(&hit) : 0;
  if (!tid) return 0;
  struct ws_cuda_thread* caller = caller_in(process, tid);
  if (!caller) {
    process->untimed_at_ns = hit.now;
    return 0;
  }
  const struct user_call call = user_call_of(ctx);
  if (hit.probe.call >= WS_NCCL_TWO_BUFFERS) {
    count_collective(caller, &hit, &call);
    return 0;
  }
  const bool nested = is_nested(caller, &hit, &call);
  caller->may_jump_to_driver =
      !nested && !has_flag(&hit, WS_PROBE_IN_DRIVER) && hit.probe.call != WS_CUDA_FILE_READ;
  if (nested) return 0;
  const __u64 never_returned_ns = caller->call.began_ns;
  if (never_returned_ns > process->untimed_at_ns) process->untimed_at_ns = never_returned_ns;
  caller->call.began_ns = 0;

  if (hit.probe.call == WS_CUDA_FILE_READ) {
    count_in(&caller->file_reads, 1, 0, call.args[2]);
    caller->time = WS_TIME_READING;
  } else if (hit.probe.call <= WS_CUDA_COPY_ASYNC) {
    caller->time = begin_copy(caller, &hit, &call);
  } else {
    caller->time = begin_sync(caller, &hit);
  }
  caller->probe = hit.cookie;
  caller->call.stack_pointer = call.stack_pointer;
  caller->call.return_address = call.return_address;
  if (has_flag(&hit, WS_PROBE_TIMED) && is_probed(process, call.return_address)) {
    caller->call.began_ns = hit.now;
  } else {
    process->untimed_at_ns = hit.now;
  }
  return 0;
}

static __always_inline void end_copy(struct ws_cuda_thread* caller, const struct hit* hit,
                                     __u64 took) {
  if (hit->probe.call == WS_CUDA_COPY_ASYNC) {
    caller->copied_at_cpu_ns = hit->cpu_ns;
    if (caller->bytes >= SMALLEST_STAGED_BYTES && took > LONGEST_ENQUEUE_NS &&
        took * FASTEST_BYTES_PER_NS > caller->bytes) {
      caller->staged_bytes += caller->bytes;
    }
    return;
  }
  caller->awaited_bytes += caller->unawaited_bytes;
  caller->unawaited_bytes = 0;
  caller->drained_until_cpu_ns = hit->cpu_ns + AT_ONCE_NS;
}

static __always_inline void end_call(struct ws_cuda_thread* caller, struct hit* hit) {
  const __u64 took = hit->now - caller->call.began_ns;
  caller->call = (struct ws_open_call){};
  __u64 time = caller->time;
  barrier_var(time);
  if (time >= WS_CUDA_TIMES) return;
  caller->times[time] += took;

  hit->cookie = caller->probe;
  if (time <= WS_TIME_COPYING_DRAINED) {
    end_copy(caller, hit, took);
  } else if (time == WS_TIME_SYNCING && hit->probe.call != WS_CUDA_COPY_ASYNC) {
    caller->drained_until_cpu_ns = hit->cpu_ns + BETWEEN_STEPS_NS;
  }
}

SEC("uprobe")
int pass_call_site(struct pt_regs* ctx) {
  struct hit hit;
  struct ws_cuda_process* process = process_of(ctx, &hit);
  if (!process) return 0;
  struct ws_call_site* site = &process->sites[hit.probe.number % WS_CALL_SITES];
  const __u32 tid = read_clocks(&hit);
  struct ws_cuda_thread* caller = tid ? bpf_map_lookup_elem(&callers, &tid) : NULL;
  if (caller && caller->call.began_ns && caller->call.return_address == site->address &&
      has_returned_from(ctx, caller->call.stack_pointer, caller->call.return_address)) {
    end_call(caller, &hit);
    if (!site->was_used) site->was_used = 1;
  } else {
    __sync_fetch_and_add(&site->strays, 1);
  }
  return 0;
}
