// Says what a sleep in AIO or in io_uring is for, from sched/aio.h and sched/rings.h.
#pragma once

#include "sched/aio.h"
#include "sched/rings.h"

// These are the ABI of linux/io_uring.h.
enum { IORING_ENTER_REGISTERED_RING = 1 << 4, REGISTERED_RINGS = 16 };

// Within io_uring_task, which only io_uring's own hooks may name.
__u32 registered_rings_offset;

static __always_inline __u32 classify_awaited(struct thread* thread,
                                              const struct awaited* awaited) {
  const __u32 kind = kind_awaited(awaited);
  if (kind == WS_WAIT_OTHER) return kind;
  thread->who = filesystem_awaited(awaited);
  thread->written_async += awaited->largest_write;
  // The disk that it last sent a bio to may be another request's.
  if (awaited->queue_is_mixed) thread->last_disk = 0;
  return kind;
}

// The thread is the running one. Returns WS_WAIT_CHANNEL if its context polls sockets.
__noinline __u32 classify_aio(struct thread* thread, const struct entry* entry, bool submits) {
  if (!thread || !entry) return WS_WAIT_OTHER;
  struct aio_survey survey = {};  // older verifiers want its padding set too
  survey.mixture = thread->aio.mixture;
  survey.now = thread->since_ns;
  survey.context = entry->args[0];
  if (submits) {
    survey_submission(&survey, entry->args[1], entry->args[2]);
  } else {
    survey_wait(&survey, &thread->aio, bpf_get_current_task_btf());
  }
  thread->aio.mixture = survey.mixture;
  if (survey.saw_poll && !survey.awaited.kinds) return WS_WAIT_CHANNEL;
  return classify_awaited(thread, &survey.awaited);
}

static __always_inline const struct file* ring_file(const struct task_struct* task,
                                                    const struct entry* entry) {
  const __u32 fd = entry->args[0];
  if (!(entry->args[3] & IORING_ENTER_REGISTERED_RING)) return open_file(task, fd);
  if (!bpf_core_field_exists(task->io_uring) || !registered_rings_offset || fd >= REGISTERED_RINGS)
    return NULL;
  const void* own = (const void*)kernel_word_at(&task->io_uring);
  return (const void*)kernel_word_at(own + registered_rings_offset + fd * sizeof(void*));
}

// Returns WS_WAIT_CHANNEL unless the ring has a request for a file in flight.
static __always_inline __u32 classify_ring(struct thread* thread, const struct task_struct* task,
                                           const struct entry* entry) {
  const struct file* file = ring_file(task, entry);
  thread->awaited_ring = (__u64)BPF_CORE_READ(file, private_data);
  const __u64 key = thread->awaited_ring;
  struct ring* ring = bpf_map_lookup_elem(&rings, &key);
  if (!ring) return WS_WAIT_CHANNEL;
  struct awaited awaited = {};
  survey_ring(ring, &awaited, thread->since_ns, 0);
  // A wait for several completions can outlast the file's.
  if (!awaited.kinds || (ring->serves_others && (__u32)entry->args[2] > 1)) return WS_WAIT_CHANNEL;
  thread->awaited_ring = 0;
  return classify_awaited(thread, &awaited);
}

// A request that a kernel thread issues has no file yet when its sender goes to sleep, so such a
// sleep is looked at again as it ends. Returns whether it was for a file after all.
__noinline int reclassify_ring(struct thread* thread, __u64 woken_ns) {
  if (!thread) return false;
  const __u64 key = thread->awaited_ring;
  struct ring* ring = bpf_map_lookup_elem(&rings, &key);
  if (!ring || ring->serves_others) return false;
  struct awaited awaited = {};
  survey_ring(ring, &awaited, thread->since_ns, woken_ns);
  if (ring->serves_others || kind_awaited(&awaited) == WS_WAIT_OTHER) return false;
  thread->kind = classify_awaited(thread, &awaited);
  return true;
}

static __always_inline void note_submission(const __u64* arguments) {
  struct task_struct* task = bpf_get_current_task_btf();
  struct thread* thread = watched(task);
  // The thread that polls a ring is of the job's process, but is born without a fork.
  if (!thread && !((task->flags & PF_IO_WORKER) && watched(task->group_leader))) return;
  const struct io_kiocb* request = submitted_request(arguments);
  const __u64 key = (__u64)BPF_CORE_READ(request, ctx);
  struct ring* ring = find_or_add(&rings, &key, &new_ring);
  if (!ring) return;
  const __u32 written = add_request(ring, request);
  if (thread) thread->written_async += written;
  if (bpf_core_field_exists(struct io_uring_task, registered_rings) && !registered_rings_offset)
    registered_rings_offset = bpf_core_field_offset(struct io_uring_task, registered_rings);
}
