// Finds what a thread waits for in Linux's AIO, which libaio wraps.
//
// AIO has no tracepoints, and the kernel keeps no list of the reads in flight. But a context is a
// ring of completions in the job's memory, and each points at the job's own description of its
// request, the iocb. Programs use their iocbs again, so those of the last completions describe what
// is in flight now. This reads an iocb's descriptor, opcode and length, and never its buffer.
// It copies only onto the stack: a copy into a map can hang some kernels (see unsafe_kernels.h).
#pragma once

#include "sched/files.h"
#include "sched/thread.h"

enum {
  AIO_LOOKED_AT = 32,  // iocbs for each sleep, at most
  // A context on one filesystem is looked through only this often. In between, one iocb will do.
  AIO_LOOK_THROUGH_NS = 5000000,
};

// These are the ABI of linux/aio_abi.h and fs/aio.c.
enum {
  IOCB_CMD_PREAD = 0,
  IOCB_CMD_PWRITE = 1,
  IOCB_CMD_FSYNC = 2,
  IOCB_CMD_FDSYNC = 3,
  IOCB_CMD_POLL = 5,
  IOCB_CMD_PREADV = 7,
  IOCB_CMD_PWRITEV = 8,
  AIO_EVENT_BYTES = 32,  // the ring's head has this size too
  AIO_EVENTS_IN_FIRST_PAGE = 127,
};
static const __u32 AIO_RING_MAGIC = 0xa10a10a1;
struct user_aio_ring {
  __u32 id, size, head, tail, magic;
};
struct user_iocb {
  __u64 data;
  __u32 key, rw_flags;
  __u16 opcode, priority;
  __u32 fd;
  __u64 buffer, length, offset, reserved;
};

struct aio_survey {
  struct awaited awaited;
  struct mixture mixture;
  __u64 now;
  __u64 context;
  __u64 last_iocb;
  struct {
    __u32 fd, filesystem;
    bool may_have_requests;
  } last_file;
  __u32 ring_size, tail;
  __u32 ruled_out;  // kinds, as bits
  __u32 first_filesystem;
  bool saw_several;  // filesystems, whether requests are in flight there or not
  bool saw_read, saw_poll;
};

// Each request in flight holds a reference to its file, and so does each process that has it open.
static __always_inline bool may_have_requests(const struct file* file) {
  const struct file___with_count* old = (const void*)file;
  if (bpf_core_field_exists(old->f_count)) return BPF_CORE_READ(old, f_count.counter) > 1;
  if (!bpf_core_field_exists(file->f_ref)) return true;
  return BPF_CORE_READ(file, f_ref.refcnt.counter) > 0;  // it counts from 0
}

static __always_inline __u32 kind_of_iocb(const struct user_iocb* iocb) {
  switch (iocb->opcode) {
    case IOCB_CMD_PREAD:
    case IOCB_CMD_PREADV:
      return iocb->buffer && iocb->length ? WS_WAIT_READ : WS_WAIT_OTHER;
    case IOCB_CMD_PWRITE:
    case IOCB_CMD_PWRITEV:
      return iocb->buffer && iocb->length ? WS_WAIT_WRITE : WS_WAIT_OTHER;
    case IOCB_CMD_FSYNC:
    case IOCB_CMD_FDSYNC:
      return iocb->buffer || iocb->length ? WS_WAIT_OTHER : WS_WAIT_SYNC;
    default:
      return WS_WAIT_OTHER;
  }
}

// The memory may have been put to another use, so only what looks like an iocb counts.
__noinline int survey_iocb(struct aio_survey* survey, __u64 address) {
  if (!survey || address == survey->last_iocb) return 0;
  survey->last_iocb = address;
  struct user_iocb iocb;
  if (bpf_probe_read_user(&iocb, sizeof(iocb), (const void*)address) || iocb.reserved) return 0;
  survey->saw_poll |= iocb.opcode == IOCB_CMD_POLL;
  const __u32 kind = kind_of_iocb(&iocb);
  if (kind == WS_WAIT_OTHER) return 0;
  if (iocb.fd != survey->last_file.fd || !survey->last_file.filesystem) {
    const struct file* file = open_file(bpf_get_current_task_btf(), iocb.fd);
    survey->last_file.fd = iocb.fd;
    survey->last_file.filesystem = filesystem_of_file(file);
    survey->last_file.may_have_requests = may_have_requests(file);
  }
  const __u32 filesystem = survey->last_file.filesystem;
  if (!filesystem) return 0;
  mix_in(&survey->mixture, filesystem, survey->now);
  if (!survey->first_filesystem) survey->first_filesystem = filesystem;
  survey->saw_several |= filesystem != survey->first_filesystem;
  if (!survey->last_file.may_have_requests) return 0;
  survey->saw_read |= kind == WS_WAIT_READ;
  if (survey->ruled_out & 1 << kind) return 0;
  await(&survey->awaited, kind, filesystem,
        iocb.opcode == IOCB_CMD_PWRITEV ? bytes_in_vectors(iocb.buffer, iocb.length)
        : iocb.length < BULK_BYTES      ? iocb.length
                                        : BULK_BYTES);
  return 0;
}

// `age` is 0 for the newest.
__noinline int survey_completion(struct aio_survey* survey, __u32 age) {
  if (!survey || !survey->ring_size) return 0;
  const __u32 index = (survey->tail + survey->ring_size - 1 - age) % survey->ring_size;
  const __u64 iocbs = survey->context + AIO_EVENT_BYTES + sizeof(__u64);
  __u64 iocb = 0;
  // Only the ring's first page is sure to be mapped. Its older completions name the same iocbs.
  if (bpf_probe_read_user(&iocb, sizeof(iocb), (const void*)iocbs + (__u64)index * AIO_EVENT_BYTES))
    iocb = user_word_at(iocbs + index % AIO_EVENTS_IN_FIRST_PAGE * AIO_EVENT_BYTES);
  return iocb ? survey_iocb(survey, iocb) : 0;
}

// For a sleep within io_submit(). A long list is sampled evenly.
static __always_inline void survey_submission(struct aio_survey* survey, __u64 count, __u64 list) {
  const __u64 stride = (count + AIO_LOOKED_AT - 1) / AIO_LOOKED_AT;
  for (__u64 i = 0; i < AIO_LOOKED_AT && i * stride < count; ++i)
    survey_iocb(survey, user_word_at(list + i * stride * sizeof(void*)));
  survey->awaited.queue_is_mixed = is_mixed(&survey->mixture, survey->now);
}

// For a sleep within io_getevents().
static __always_inline void survey_context(struct aio_survey* survey, struct aio_history* history) {
  struct user_aio_ring ring;
  if (bpf_probe_read_user(&ring, sizeof(ring), (const void*)survey->context) ||
      ring.magic != AIO_RING_MAGIC) {
    return;
  }
  survey->ring_size = ring.size;
  survey->tail = ring.tail;
  const bool one_will_do = survey->now < history->looked_through_ns + AIO_LOOK_THROUGH_NS &&
                           !is_mixed(&survey->mixture, survey->now);
  if (one_will_do) survey_completion(survey, 0);
  if (!survey->awaited.kinds) {
    for (__u32 age = 0; age < AIO_LOOKED_AT; ++age) survey_completion(survey, age);
    history->looked_through_ns = survey->now;
  }
  survey->awaited.queue_is_mixed = is_mixed(&survey->mixture, survey->now);
  // The other filesystem's iocbs are out of sight, and it may be those that take so long.
  if (survey->awaited.queue_is_mixed && !survey->saw_several) survey->awaited.is_on_several = true;
}

// What the task itself has asked of storage since its last wait. Disks, NFS and Lustre count direct
// I/O as it is submitted. FUSE does not, and then this is WS_WAIT_OTHER.
static __always_inline __u32 kind_submitted(struct aio_history* history,
                                            const struct task_struct* task) {
  if (!bpf_core_field_exists(task->ioac.read_bytes)) return WS_WAIT_OTHER;
  const bool is_first = !history->looked_through_ns;
  const bool has_read = task->ioac.read_bytes != history->read_bytes;
  const bool has_written = task->ioac.write_bytes - history->write_bytes >= BULK_BYTES;
  history->read_bytes = task->ioac.read_bytes;
  history->write_bytes = task->ioac.write_bytes;
  if (is_first || has_read == has_written) return WS_WAIT_OTHER;
  return has_read ? WS_WAIT_READ : WS_WAIT_WRITE;
}

// For a sleep that began before we looked: the task's direction, if it has had hardly any other.
static __always_inline __u32 kind_of_lifetime(const struct task_struct* task) {
  enum { FAR_MORE = 16 };
  if (!bpf_core_field_exists(task->ioac.read_bytes)) return WS_WAIT_OTHER;
  const __u64 read = task->ioac.read_bytes, written = task->ioac.write_bytes;
  if (read > FAR_MORE * written) return WS_WAIT_READ;
  return written > FAR_MORE * read ? WS_WAIT_WRITE : WS_WAIT_OTHER;
}

// The iocbs of the last completions can be stale, as when a context turns from reading to writing.
// So the task's own counts overrule them, and give the direction where they give nothing.
static __always_inline void survey_wait(struct aio_survey* survey, struct aio_history* history,
                                        const struct task_struct* task) {
  const __u32 submitted = kind_submitted(history, task);
  if (submitted == WS_WAIT_READ) survey->ruled_out = ~(1 << WS_WAIT_READ);
  if (submitted == WS_WAIT_WRITE) survey->ruled_out = 1 << WS_WAIT_READ;
  survey_context(survey, history);
  // The writes may have been ordinary ones, to the page cache.
  const bool is_in_doubt = survey->saw_poll || (submitted == WS_WAIT_WRITE && survey->saw_read);
  if (!survey->awaited.kinds && submitted != WS_WAIT_OTHER && !is_in_doubt)
    await(&survey->awaited, submitted, 0, BULK_BYTES);
}
