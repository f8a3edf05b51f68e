// FUSE requests by mount and opcode, from Linux 6.12. It is loaded once the module is.
#include "lib/meter.h"
#include "lib/slots.h"
#include "mounts.h"
#include "sched/thread.h"
#include "whystall/mounts.h"

#include <bpf/bpf_tracing.h>

char LICENSE[] SEC("license") = "Dual BSD/GPL";

enum { FUSE_READ = 15 };

struct sent {
  __u64 request;
  __u64 since_ns;
};
SLOT_TABLE(sent_requests, struct sent, 12)

HASH_MAP(requests, struct ws_fuse_key, struct ws_histogram, 512);

static const struct ws_histogram no_requests;

// Newer kernels reach a request's connection through its channel, and older ones through its mount.
static __always_inline __u32 filesystem_of(const struct fuse_req* request) {
  if (bpf_core_field_exists(request->fm)) return BPF_CORE_READ(request, fm, fc, dev);
  return BPF_CORE_READ(request, chan, conn, dev);
}

SEC("tp_btf/fuse_request_send")
int BPF_PROG(note_request, const struct fuse_req* request) {
  METERED(WS_EXPENSE_OTHER);
  if (!request) return 0;
  const __u64 address = address_of(request);
  struct sent* slot = slot_in_sent_requests(address);
  if (slot) *slot = (struct sent){address, bpf_ktime_get_ns()};
  // Only the opcode shows that a read() is waiting for the file's attributes.
  struct thread* thread = watched(bpf_get_current_task_btf());
  if (thread) thread->fuse_metadata = request->in.h.opcode != FUSE_READ;
  return 0;
}

SEC("tp_btf/fuse_request_end")
int BPF_PROG(time_request, const struct fuse_req* request) {
  METERED(WS_EXPENSE_OTHER);
  if (!request) return 0;
  const __u64 address = address_of(request);
  struct sent* slot = slot_in_sent_requests(address);
  if (!slot || slot->request != address) return 0;
  slot->request = 0;
  const struct ws_fuse_key key = {filesystem_of(request), request->in.h.opcode};
  struct ws_histogram* latencies = find_or_add(&requests, &key, &no_requests);
  if (latencies) observe(latencies, bpf_ktime_get_ns() - slot->since_ns);
  return 0;
}
