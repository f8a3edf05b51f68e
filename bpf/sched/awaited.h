// Sums up the asynchronous requests that one sleep may be for. Where they disagree, the answer is
// that we do not know.
#pragma once

#include "lib/kernel.h"
#include "whystall/sched.h"

enum {
  // A run of writes is a checkpoint's from this size. A step's log lines are far smaller.
  BULK_BYTES = 64 << 10,
  // A queue counts as one that serves several filesystems for this long after it last did.
  MIXED_NS = 2000000000,
};

// The filesystems that a queue of requests has served.
struct mixture {
  __u64 changed_ns;
  __u32 filesystem;
};

static __always_inline void mix_in(struct mixture* mixture, __u32 filesystem, __u64 now) {
  if (mixture->filesystem && mixture->filesystem != filesystem) mixture->changed_ns = now;
  mixture->filesystem = filesystem;
}

static __always_inline bool is_mixed(const struct mixture* mixture, __u64 now) {
  return now < mixture->changed_ns + MIXED_NS;
}

struct awaited {
  __u32 kinds;  // a bit for each ws_wait_kind
  __u32 filesystem;
  __u32 largest_write;
  bool is_on_several;   // filesystems
  bool queue_is_mixed;  // see struct mixture
};

// For a call that takes an array of iovecs. The first is taken to be like the others.
static __always_inline __u32 bytes_in_vectors(__u64 vectors, __u64 count) {
  const __u64 bytes = count * user_word_at(vectors + sizeof(void*));
  return bytes < BULK_BYTES ? bytes : BULK_BYTES;
}

static __always_inline void await(struct awaited* awaited, __u32 kind, __u32 filesystem,
                                  __u32 bytes) {
  awaited->is_on_several |= awaited->filesystem && awaited->filesystem != filesystem;
  awaited->filesystem = filesystem;
  awaited->kinds |= 1 << kind;
  if (kind == WS_WAIT_WRITE && bytes > awaited->largest_write) awaited->largest_write = bytes;
}

static __always_inline __u32 kind_awaited(const struct awaited* awaited) {
  if (awaited->kinds == 1 << WS_WAIT_READ) return WS_WAIT_READ;
  if (awaited->kinds == 1 << WS_WAIT_SYNC) return WS_WAIT_SYNC;
  return !awaited->kinds || (awaited->kinds & 1 << WS_WAIT_READ) ? WS_WAIT_OTHER : WS_WAIT_WRITE;
}

static __always_inline __u32 filesystem_awaited(const struct awaited* awaited) {
  return awaited->is_on_several ? 0 : awaited->filesystem;
}
