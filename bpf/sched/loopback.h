// Finds the waker behind a packet that never leaves the node. Such a packet is delivered in a
// softirq, but on its sender's CPU and before the sender's system call returns.
#pragma once

#include "sched/classify.h"

enum { LOOPBACK_INDEX = 1 };  // in every network namespace

// For a wake-up from an interrupt or a softirq that cut into `current`.
static __always_inline bool sends_over_loopback(struct task_struct* current,
                                                const struct thread* sleeper) {
  const bool may_await_a_packet =
      sleeper->kind == WS_WAIT_SOCKET ||
      (sleeper->kind == WS_WAIT_CHANNEL && (sleeper->detail & WS_SITE_AWAITS_EVENTS));
  if (!may_await_a_packet) return false;
  const struct entry entry = task_entry(current);
  const __u8 call = call_class(&entry);
  // A reader sends too: the ACKs that give a blocked writer room.
  if (call != WS_CALL_WRITE && call != WS_CALL_SEND_FILE &&
      !(call == WS_CALL_READ && (sleeper->marks & WS_MARK_SENDS))) {
    return false;
  }
  const struct sock* sk = socket_of(open_file(current, entry.args[0]));
  return sk && BPF_CORE_READ(sk, sk_dst_cache, dev, ifindex) == LOOPBACK_INDEX;
}
