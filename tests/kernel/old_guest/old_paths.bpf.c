// Runs the parts of bpf/ that only kernels before 6.1 use, on Linux 5.10. That has no task storage
// and passes no pointers to global functions, so the hooks here stand in for whystall's own.
#define __noinline static __attribute__((noinline, unused))

#include "net/drops.h"
#include "sched/rings.h"

#include <bpf/bpf_tracing.h>

char LICENSE[] SEC("license") = "Dual BSD/GPL";

PREALLOCATED_HASH_MAP(sleeps, struct ws_file_wait_key, __u64, 64);

// One thread at a time uses io_uring.
__u64 last_ring;
__u32 last_submitter;

SEC("tp_btf/io_uring_submit_sqe")
int submit(const __u64* arguments) {
  const struct io_kiocb* request = submitted_request(arguments);
  const __u64 key = last_ring = (__u64)BPF_CORE_READ(request, ctx);
  last_submitter = bpf_get_current_pid_tgid();
  struct ring* ring = find_or_add(&rings, &key, &new_ring);
  if (ring) add_request(ring, request);
  return 0;
}

SEC("tp_btf/io_uring_complete")
int complete(const __u64* arguments) {
  complete_request(arguments);
  return 0;
}

__u64 asleep_since_ns;
struct ws_file_wait_key asleep_for;

SEC("tp_btf/sched_switch")
int BPF_PROG(time_sleeps, bool preempted, struct task_struct* prev, struct task_struct* next) {
  const __u64 now = bpf_ktime_get_ns(), key = last_ring, zero = 0;
  if (next->pid == last_submitter && asleep_since_ns) {
    const struct ws_file_wait_key what = asleep_for;
    __u64* slept = find_or_add(&sleeps, &what, &zero);
    if (slept) *slept += now - asleep_since_ns;
    asleep_since_ns = 0;
  }
  struct ring* ring = bpf_map_lookup_elem(&rings, &key);
  if (!ring || preempted || prev->pid != last_submitter) return 0;
  struct awaited awaited = {};
  survey_ring(ring, &awaited, now, 0);
  asleep_for = (struct ws_file_wait_key){filesystem_awaited(&awaited), kind_awaited(&awaited)};
  asleep_since_ns = now;
  return 0;
}

SEC("tp_btf/net_dev_queue")
int BPF_PROG(offer, const struct sk_buff* skb) {
  if (has_queue(skb->dev)) offer_to_queue(skb);
  return 0;
}

SEC("tp_btf/net_dev_start_xmit")
int BPF_PROG(transmit, const struct sk_buff* skb) {
  take_from_queue(skb);
  return 0;
}

SEC("tp_btf/kfree_skb")
int BPF_PROG(drop, const struct sk_buff* skb) {
  count_drop(skb, 0);
  return 0;
}
