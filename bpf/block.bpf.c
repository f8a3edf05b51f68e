// Block I/O: latency, bytes, errors and owners, from one hook at completion.
//
// A request carries the times at which it was made and issued, so nothing is stored per request.
// Queues without writeback throttling do not stamp the issue; for those, user space attaches
// stamp_issue as well. Neither time covers the wait for a tag or for a cgroup limit.
//
// Device-mapper and md take bios and make no requests, so they have two hooks of their own.
#define SERIES_ROWS WS_DISK_ROWS
#include "whystall/block.h"
#include "lib/meter.h"
#include "lib/names.h"
#include "lib/pids.h"
#include "lib/series.h"

#include <bpf/bpf_tracing.h>

char LICENSE[] SEC("license") = "Dual BSD/GPL";

enum { REQ_OP_MASK = 0xff, REQ_OP_FLUSH = 2, REQ_OP_DISCARD = 3, REQ_OP_DRV_IN = 34 };

// Reading the clock and filling the histograms is most of a request's cost. So past the first few
// requests of a jiffy, one in several is timed and counts for them all. One that was
// already slow when the last was timed always is.
enum { ALWAYS_TIMED_IN_A_JIFFY = 32, REQUESTS_FOR_ONE_TIMED = 16, ALWAYS_TIMED_NS = 1000000 };

// What was stamped before this time may have completed unseen, while the hooks rested.
__u64 stamps_valid_from_ns;

// Request flags, which were renumbered in Linux 6.11. User space takes them from BTF.
const volatile __u32 flag_in_flush_sequence;
const volatile __u32 flag_accounted;

HASH_MAP(stats, struct ws_block_key, struct ws_block_stats, 4096);
HASH_MAP(owners, struct ws_io_user_key, struct ws_io_user, 8192);
HASH_MAP(submitters, struct ws_io_user_key, struct ws_io_user, 4096);

struct stamp {
  __u64 request;
  __u64 issued_ns;
};
SLOT_TABLE(stamps, struct stamp, 15)

// Noted when a bio is queued, since the layers below may change its device and size.
struct stacked_bio {
  __u64 bio;
  __u64 queued_ns;
  __u32 disk, bytes, op;
};
SLOT_TABLE(stacked_bios, struct stacked_bio, 14)

static const struct ws_block_stats no_stats;
static const struct ws_io_user no_use;

static __always_inline __u64 take_stamp(const struct request* rq) {
  const __u64 address = address_of(rq);
  struct stamp* stamp = slot_in_stamps(address);
  if (!stamp || stamp->request != address) return 0;
  stamp->request = 0;
  return stamp->issued_ns >= stamps_valid_from_ns ? stamp->issued_ns : 0;
}

// These additions are not atomic. A race between CPUs loses a request, which hardly moves the mean.
static __always_inline void add_to_series(const struct ws_block_key* key, __u64 since, __u64 now,
                                          __u32 weight) {
  __u32* values =
      key->op <= WS_OP_WRITE ? series_values(1ULL << 32 | key->disk, NULL, 0, now) : NULL;
  if (!values) return;
  if (key->op == WS_OP_WRITE) values += WS_WRITES;
  values[WS_READS] += weight;
  values[WS_READ_US] += weight * (now - since) * 1049 >> 20;  // within 0.05% of / 1000, and faster
}

// 0 if this request is not to be timed.
static __always_inline __u32 draw_weight(struct ws_block_stats* totals, const struct request* rq) {
  const __u32 jiffy = bpf_jiffies64();
  if (totals->jiffy != jiffy) totals->in_jiffy = 0;
  totals->jiffy = jiffy;
  if (++totals->in_jiffy <= ALWAYS_TIMED_IN_A_JIFFY ||
      totals->timed_ns >= rq->start_time_ns + ALWAYS_TIMED_NS) {
    return 1;
  }
  return bpf_get_prandom_u32() % REQUESTS_FOR_ONE_TIMED ? 0 : REQUESTS_FOR_ONE_TIMED;
}

static __always_inline void time_request(struct ws_block_stats* totals,
                                         const struct ws_block_key* key, const struct request* rq,
                                         __u32 weight) {
  const __u64 now = totals->timed_ns = bpf_ktime_get_ns();
  const bool is_flush = key->op == WS_OP_FLUSH;
  // With iostats off, the start time is 0 or left over from an earlier request.
  const __u64 made = is_flush || (rq->rq_flags & flag_accounted) ? rq->start_time_ns : 0;
  __u64 issued = rq->io_start_time_ns;
  // An empty write only stands for a flush, and is never issued.
  if (!issued && (rq->__data_len || is_flush)) {
    __sync_fetch_and_add(&totals->unstamped, 1);
    issued = take_stamp(rq);
  }
  if (made && issued >= made) {
    observe_times(&totals->queue, issued - made, weight);
  } else if (made) {
    issued = made;
  }
  if (issued && now >= issued) {
    observe_times(&totals->device, now - issued, weight);
    add_to_series(key, made ? made : issued, now, weight);
  }
}

static __always_inline void add_use(struct ws_io_user* user, __u64 requests, __u64 bytes) {
  if (!user) return;
  __sync_fetch_and_add(&user->requests, requests);
  __sync_fetch_and_add(&user->bytes, bytes);
}

// The owner is the bio's cgroup. The task running at completion is a bystander.
static __always_inline void follow_owner(struct ws_block_stats* totals,
                                         const struct ws_block_key* key,
                                         const struct blkcg_gq* group) {
  struct ws_owner_run* run = &totals->run;
  // A new cgroup can get a dead one's address, so it is looked up again in each jiffy.
  const __u64 jiffy = bpf_jiffies64();
  if (run->group == address_of(group) && run->jiffy == jiffy) return;

  // If two CPUs charge the same run, the next run is charged that much less, so totals stay right.
  const __s64 completions = (__s64)(totals->completions - run->settled_completions);
  const __s64 bytes = (__s64)(totals->bytes - run->settled_bytes);
  const struct ws_io_user_key owner = {run->cgroup_id, key->disk, key->shard};
  run->group = address_of(group);
  run->cgroup_id = group->blkcg->css.cgroup->kn->id;
  run->jiffy = jiffy;
  if (completions <= 0 || bytes <= 0) return;
  __sync_fetch_and_add(&run->settled_completions, completions);
  __sync_fetch_and_add(&run->settled_bytes, bytes);
  add_use(find_or_add(&owners, &owner, &no_use), completions, bytes);
}

static __always_inline struct ws_block_key key_for(__u32 disk, __u32 op) {
  return (struct ws_block_key){
      .disk = disk,
      .op = op == REQ_OP_FLUSH     ? WS_OP_FLUSH
            : op == REQ_OP_DISCARD ? WS_OP_DISCARD
                                   : op & 1,  // the kernel numbers writing operations odd
      .shard = bpf_get_smp_processor_id() % WS_BLOCK_SHARDS,
  };
}

// Null if the kernel has no block cgroups.
static __always_inline const struct blkcg_gq* group_of(const struct bio* bio) {
  return bpf_core_field_exists(bio->bi_blkg) && bio ? bio->bi_blkg : NULL;
}

// Nearly every completion both moves data and ends a request, and so takes only two additions.
static __always_inline void count(struct ws_block_stats* totals, const struct ws_block_key* key,
                                  const struct blkcg_gq* group, __u32 bytes, bool ends_request) {
  const bool has_owner = bytes && key->op <= WS_OP_WRITE && group;
  if (has_owner) {
    follow_owner(totals, key, group);
    __sync_fetch_and_add(&totals->completions, 1);
  }
  if (ends_request != has_owner)
    __sync_fetch_and_add(&totals->other_requests, ends_request ? 1 : -1);
  __sync_fetch_and_add(&totals->bytes, bytes);
}

SEC("tp_btf/block_rq_complete")
int BPF_PROG(count_completion, struct request* rq, int error, unsigned int bytes) {
  METERED(WS_EXPENSE_DISKS);
  const __u32 op = rq->cmd_flags & REQ_OP_MASK;
  const struct gendisk* disk = request_disk(rq);
  if (!disk || op >= REQ_OP_DRV_IN) return 0;

  // The bio is often in another CPU's cache, and can come from there during the lookup.
  const struct blkcg_gq* group = group_of(rq->bio);
  const struct ws_block_key key = key_for(disk_number(disk), op);
  struct ws_block_stats* totals = find_or_add(&stats, &key, &no_stats);
  if (!totals) return 0;
  if (!totals->name[0]) BPF_CORE_READ_STR_INTO(&totals->name, disk, disk_name);

  // A request may complete in parts, and a write that carries a flush completes once for its data
  // and once more at the end. Like /proc/diskstats, count the last.
  const bool ends_request =
      bytes >= rq->__data_len && (op == REQ_OP_FLUSH || !(rq->rq_flags & flag_in_flush_sequence));
  count(totals, &key, group, bytes, ends_request);
  if (!ends_request) return 0;
  if (error) __sync_fetch_and_add(&totals->errors, 1);
  const __u32 weight = draw_weight(totals, rq);
  if (weight) time_request(totals, &key, rq, weight);
  return 0;
}

// A requeued request is stamped again, so its device time runs from the last issue.
SEC("tp_btf/block_rq_issue")
int BPF_PROG(stamp_issue, struct request* rq) {
  METERED(WS_EXPENSE_DISKS);
  const __u64 address = address_of(rq);
  struct stamp* stamp = slot_in_stamps(address);
  if (stamp) *stamp = (struct stamp){address, bpf_ktime_get_ns()};
  return 0;
}

// Cgroups cannot tell apart users that share one, so during a stall we also count by process.
SEC("tp_btf/block_bio_queue")
int BPF_PROG(count_submitter, struct bio* bio) {
  METERED(WS_EXPENSE_DISKS);
  const struct task_struct* task = bpf_get_current_task_btf();
  const __u32 bytes = bio->bi_iter.bi_size;
  if ((task->flags & PF_KTHREAD) || !bytes) return 0;

  const __u32 pid = process_id(task) ?: WS_OUTSIDER | task->tgid;
  const struct ws_io_user_key key = {pid, disk_number(bio->bi_bdev->bd_disk), 0};
  struct ws_io_user* user = find_or_add(&submitters, &key, &no_use);
  if (user && !user->name[0]) BPF_CORE_READ_STR_INTO(&user->name, task, group_leader, comm);
  add_use(user, 1, bytes);
  return 0;
}

SEC("tp_btf/block_bio_queue")
int BPF_PROG(stamp_stacked_bio, struct bio* bio) {
  METERED(WS_EXPENSE_DISKS);
  const struct gendisk* disk = bio->bi_bdev->bd_disk;
  // An NVMe namespace with several paths is measured by their requests.
  if (disk->queue->mq_ops || STARTS_WITH(disk->disk_name, "nvme")) return 0;
  const __u64 address = address_of(bio);
  struct stacked_bio* slot = slot_in_stacked_bios(address);
  if (!slot) return 0;
  // The bio that had this slot is counted now, without a time.
  if (slot->bio && slot->queued_ns >= stamps_valid_from_ns) {
    const struct ws_block_key key = key_for(slot->disk, slot->op);
    struct ws_block_stats* totals = find_or_add(&stats, &key, &no_stats);
    if (totals) __sync_fetch_and_add(&totals->other_requests, 1);
    if (totals) __sync_fetch_and_add(&totals->bytes, slot->bytes);
  }
  const __u32 bytes = bio->bi_iter.bi_size;
  // An empty write stands for a flush.
  const __u32 op = bytes ? bio->bi_opf & REQ_OP_MASK : REQ_OP_FLUSH;
  *slot = (struct stacked_bio){address, bpf_ktime_get_ns(), disk_number(disk), bytes, op};
  return 0;
}

SEC("tp_btf/block_bio_complete")
int BPF_PROG(time_stacked_bio, struct request_queue* queue, struct bio* bio) {
  METERED(WS_EXPENSE_DISKS);
  const __u64 address = address_of(bio);
  struct stacked_bio* slot = slot_in_stacked_bios(address);
  if (!slot || slot->bio != address || slot->queued_ns < stamps_valid_from_ns) return 0;
  slot->bio = 0;
  const struct ws_block_key key = key_for(slot->disk, slot->op);
  struct ws_block_stats* totals = find_or_add(&stats, &key, &no_stats);
  if (!totals) return 0;
  const __u64 now = bpf_ktime_get_ns();
  count(totals, &key, group_of(bio), slot->bytes, true);
  if (bio->bi_status) __sync_fetch_and_add(&totals->errors, 1);
  if (now < slot->queued_ns) return 0;
  observe(&totals->device, now - slot->queued_ns);
  add_to_series(&key, slot->queued_ns, now, 1);
  return 0;
}
