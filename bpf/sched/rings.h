// Keeps the requests for files that each io_uring has in flight. A wait on a ring is for a file
// only while there is one, since rings also serve sockets, timers and whole event loops.
#pragma once

#include "io_uring.h"
#include "lib/maps.h"
#include "sched/awaited.h"
#include "sched/files.h"

enum {
  RING_REQUESTS = 32,    // of a deeper queue, these are a sample
  RING_TICK_SHIFT = 10,  // a tick is about a microsecond
  // A kernel thread that polls the ring takes a request up just after its sender has gone to sleep.
  RING_SLACK_TICKS = 2000,
  // A request that seems older has completed unseen, as when the ring overflowed.
  RING_STALE_TICKS = 60000000,
};

// These are the ABI of linux/io_uring.h.
enum {
  IORING_OP_NOP = 0,
  IORING_OP_READV = 1,
  IORING_OP_WRITEV = 2,
  IORING_OP_FSYNC = 3,
  IORING_OP_READ_FIXED = 4,
  IORING_OP_WRITE_FIXED = 5,
  IORING_OP_SYNC_FILE_RANGE = 8,
  IORING_OP_LINK_TIMEOUT = 15,
  IORING_OP_FALLOCATE = 17,
  IORING_OP_OPENAT = 18,
  IORING_OP_CLOSE = 19,
  IORING_OP_FILES_UPDATE = 20,
  IORING_OP_STATX = 21,
  IORING_OP_READ = 22,
  IORING_OP_WRITE = 23,
  IORING_OP_FADVISE = 24,
  IORING_OP_OPENAT2 = 28,
  IORING_OP_READV_FIXED = 60,
  IORING_OP_WRITEV_FIXED = 61,
  IOSQE_CQE_SKIP_SUCCESS = 1 << 6,
};

// Linux 5.15 passes the ring before the request, and names a completion by the job's own tag.
const volatile __u32 submissions_begin_with_ring;
const volatile __u32 completions_have_only_tags;

struct ring_request {
  __u64 address;  // of its io_kiocb; 0 in a free place
  __u32 tag;
  __u32 began;       // in ticks
  __u32 filesystem;  // 0 until it has been looked up
  __u8 kind;
  bool is_bulk;
};

struct ring {
  struct ring_request requests[RING_REQUESTS];
  struct ring_request last_completed;
  __u32 last_completed_at;
  __u32 other_completed_at;
  __u16 places_used;   // ever, so that a shallow queue is searched quickly
  bool serves_others;  // than files
  struct mixture mixture;
};
WS_ASSERT_SIZE(struct ring, WS_RING_BYTES);

struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, 512);
  __uint(key_size, sizeof(__u64));  // the address of its io_ring_ctx
  __uint(value_size, WS_RING_BYTES);
} rings SEC(".maps");

static const struct ring new_ring;

static __always_inline __u32 ticks(__u64 ns) { return ns >> RING_TICK_SHIFT; }

static __always_inline __u32 fold_tag(__u64 user_data) { return user_data * GOLDEN_RATIO >> 32; }

static __always_inline __u64 kernel_word_at(const void* address) {
  __u64 word = 0;
  bpf_probe_read_kernel(&word, sizeof(word), address);
  return word;
}

// WS_WAIT_METADATA for what goes with reading files, and WS_WAIT_OTHER for all else.
static __always_inline __u32 kind_of_operation(__u8 opcode) {
  switch (opcode) {
    case IORING_OP_READ:
    case IORING_OP_READV:
    case IORING_OP_READ_FIXED:
    case IORING_OP_READV_FIXED:
      return WS_WAIT_READ;
    case IORING_OP_WRITE:
    case IORING_OP_WRITEV:
    case IORING_OP_WRITE_FIXED:
    case IORING_OP_WRITEV_FIXED:
      return WS_WAIT_WRITE;
    case IORING_OP_FSYNC:
    case IORING_OP_SYNC_FILE_RANGE:
    case IORING_OP_FALLOCATE:
      return WS_WAIT_SYNC;
    case IORING_OP_NOP:
    case IORING_OP_LINK_TIMEOUT:
    case IORING_OP_OPENAT:
    case IORING_OP_OPENAT2:
    case IORING_OP_CLOSE:
    case IORING_OP_FILES_UPDATE:
    case IORING_OP_STATX:
    case IORING_OP_FADVISE:
      return WS_WAIT_METADATA;
    default:
      return WS_WAIT_OTHER;
  }
}

// Whether it is known to be for a file. A request begins with a pointer to its file, which newer
// kernels set only as they issue it. Reads and writes also serve sockets, pipes and eventfds.
static __always_inline bool look_up_file(struct ring* ring, struct ring_request* request,
                                         __u64 now) {
  if (request->filesystem) return true;
  const struct file* file = (const void*)kernel_word_at((const void*)request->address);
  if (!file) return false;
  const __u32 filesystem = filesystem_of_file(file);
  if (!filesystem) {
    ring->serves_others = true;
    request->address = 0;
    return false;
  }
  request->filesystem = filesystem;
  mix_in(&ring->mixture, filesystem, now);
  return true;
}

// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares `i`
#define FOR_EACH_PLACE(i, ring) for (__u32 i = 0; i < RING_REQUESTS && i < (ring)->places_used; ++i)

// These return RING_REQUESTS if there is none.
__noinline __u32 place_by_address(const struct ring* ring, __u64 address) {
  if (!ring) return RING_REQUESTS;
  FOR_EACH_PLACE(i, ring) {
    if (ring->requests[i].address == address) return i;
  }
  return RING_REQUESTS;
}

__noinline __u32 place_by_tag(const struct ring* ring, __u32 tag) {
  if (!ring) return RING_REQUESTS;
  FOR_EACH_PLACE(i, ring) {
    if (ring->requests[i].tag == tag && ring->requests[i].address) return i;
  }
  return RING_REQUESTS;
}

static __always_inline struct ring_request* request_in(struct ring* ring, __u64 place) {
  barrier_var(place);
  return place < RING_REQUESTS ? &ring->requests[place] : NULL;
}

static __always_inline const struct io_kiocb* submitted_request(const __u64* arguments) {
  return (const void*)kernel_word_at(arguments + (submissions_begin_with_ring ? 1 : 0));
}

static __always_inline __u32 bytes_to_write(const struct io_kiocb* submitted, __u8 opcode) {
  const struct io_rw* write = (const void*)submitted;
  const __u32 length = BPF_CORE_READ(write, len);
  if (opcode != IORING_OP_WRITEV && opcode != IORING_OP_WRITEV_FIXED) return length;
  return bytes_in_vectors(BPF_CORE_READ(write, addr), length);
}

// Returns how many bytes it writes.
static __always_inline __u32 add_request(struct ring* ring, const struct io_kiocb* submitted) {
  // The kernel uses a request's memory again, so the one that had it has ended.
  const __u64 address = (__u64)submitted;
  struct ring_request* request = request_in(ring, place_by_address(ring, address));
  if (request) request->address = 0;

  const __u8 opcode = BPF_CORE_READ(submitted, opcode);
  const __u32 kind = kind_of_operation(opcode);
  if (kind == WS_WAIT_OTHER) ring->serves_others = true;
  if (kind == WS_WAIT_OTHER || kind == WS_WAIT_METADATA) return 0;
  const __u32 bytes = kind == WS_WAIT_WRITE ? bytes_to_write(submitted, opcode) : 0;
  __u32 flags = 0;
  bpf_core_read(&flags, sizeof(flags), &submitted->flags);
  if (flags & IOSQE_CQE_SKIP_SUCCESS) return bytes;  // we would not see it end

  __u32 free = place_by_address(ring, 0);
  if (free == RING_REQUESTS && ring->places_used < RING_REQUESTS) free = ring->places_used++;
  request = request_in(ring, free < RING_REQUESTS ? free : fold_tag(address) % RING_REQUESTS);
  if (!request) return bytes;
  *request = (struct ring_request){
      .address = address,
      .tag = completions_have_only_tags ? fold_tag(BPF_CORE_READ(submitted, user_data)) : 0,
      .began = ticks(bpf_ktime_get_ns()),
      .kind = kind,
      .is_bulk = bytes >= BULK_BYTES};
  return bytes;
}

// For a request that is not in the table, as those of a deep queue may not be.
static __always_inline bool is_for_files(const struct io_kiocb* request) {
  const __u32 kind = kind_of_operation(BPF_CORE_READ(request, opcode));
  return kind == WS_WAIT_METADATA ||
         (kind != WS_WAIT_OTHER && filesystem_of_file((const void*)kernel_word_at(request)));
}

static __always_inline void complete_request(const __u64* arguments) {
  __u64 numbers[2];  // copied, since their types differ from kernel to kernel
  bpf_probe_read_kernel(numbers, sizeof(numbers), arguments);
  struct ring* ring = bpf_map_lookup_elem(&rings, &numbers[0]);
  if (!ring) return;
  const __u64 name = numbers[1];
  const bool has_request = name && !completions_have_only_tags;  // a message has none
  struct ring_request* request =
      request_in(ring, completions_have_only_tags ? place_by_tag(ring, fold_tag(name))
                       : has_request              ? place_by_address(ring, name)
                                                  : RING_REQUESTS);
  const __u64 now = bpf_ktime_get_ns();
  if (request && look_up_file(ring, request, now)) {
    ring->last_completed = *request;
    ring->last_completed_at = ticks(now);
  } else if (ring->serves_others && !(has_request && is_for_files((const void*)name))) {
    ring->other_completed_at = ticks(now);
  }
  if (request) request->address = 0;
}

// Counts it if it was there when the sleep began, unless the ring has been woken for a socket or a
// timer since. Then it may be a read in the background, which nobody waits for.
__noinline int survey_request(struct ring* ring, struct ring_request* request,
                              struct awaited* awaited, __u64 since_ns) {
  if (!ring || !request || !awaited) return 0;
  const __s32 age = (__s32)(ticks(since_ns) - request->began);
  if (age > RING_STALE_TICKS) request->address = 0;
  const __u32 other_age = ticks(since_ns) - ring->other_completed_at;
  if (!request->address || age <= -RING_SLACK_TICKS || (age > 0 && other_age < age)) return 0;
  if (look_up_file(ring, request, since_ns))
    await(awaited, request->kind, request->filesystem, request->is_bulk ? BULK_BYTES : 0);
  return 0;
}

// For a sleep from `since_ns`. `woken_ns` is 0 while it lasts.
__noinline int survey_ring(struct ring* ring, struct awaited* awaited, __u64 since_ns,
                           __u64 woken_ns) {
  if (!ring || !awaited) return 0;
  const __u32 completed = ring->last_completed_at;
  if (woken_ns && (__s32)(completed - ticks(since_ns)) > 0 &&
      ticks(woken_ns) - completed < RING_SLACK_TICKS) {
    survey_request(ring, &ring->last_completed, awaited, since_ns);
  }
  FOR_EACH_PLACE(i, ring) {
    if (ring->requests[i].address) survey_request(ring, &ring->requests[i], awaited, since_ns);
  }
  awaited->queue_is_mixed = is_mixed(&ring->mixture, since_ns);
  return 0;
}
