// Finds the processes of training jobs, by their loader threads' names and by their GPUs. A hook
// sees each new name; one iterator finds the names that were set before, and another the open GPUs.
// A job with neither sign is not found, and needs a selector.
#include "whystall/discovery.h"
#include "lib/maps.h"
#include "lib/meter.h"
#include "lib/names.h"
#include "lib/pids.h"
#include "lib/users.h"

#include <bpf/bpf_tracing.h>

char LICENSE[] SEC("license") = "Dual BSD/GPL";

enum { MOST_CANDIDATES = 8192, MOST_OF_ONE_USER = 2048, USER_COUNTS = 256 };

HASH_MAP(candidates, __u32, struct ws_candidate, MOST_CANDIDATES);

// Since user space last emptied the map, so that one user's processes cannot fill it.
__u32 candidates_by_user[USER_COUNTS];

static __always_inline __u32 pid_if_same_program(const struct task_struct* ancestor,
                                                 const struct task_struct* task) {
  const struct inode* program = BPF_CORE_READ(task, mm, exe_file, f_inode);
  return BPF_CORE_READ(ancestor, mm, exe_file, f_inode) == program ? process_id(ancestor) : 0;
}

static __always_inline void add_clue(const struct task_struct* task, __u32 clue) {
  const __u32 pid = process_id(task);
  if (!pid) return;
  if (!bpf_map_lookup_elem(&candidates, &pid) &&
      ++candidates_by_user[user_of(task) % USER_COUNTS] > MOST_OF_ONE_USER) {
    return;
  }
  struct ws_candidate initial = {
      .parent_pid = pid_if_same_program(task->real_parent, task),
      .grandparent_pid = pid_if_same_program(task->real_parent->real_parent, task),
  };
  BPF_CORE_READ_STR_INTO(&initial.name, task, group_leader, comm);
  struct ws_candidate* candidate = find_or_add(&candidates, &pid, &initial);
  if (candidate) candidate->clues |= clue;
}

static __always_inline void check_name(const struct task_struct* task, const char* address) {
  char name[WS_NAME_SIZE] = {};
  bpf_probe_read_kernel_str(name, sizeof(name), address);
  if (EQUALS(name, "pt_data_worker")) {
    if (task->pid == task->tgid) add_clue(task, WS_CLUE_WORKER);
  } else if (EQUALS(name, "pt_data_pin") || STARTS_WITH(name, "[DALI]")) {
    add_clue(task, WS_CLUE_LOADER_THREAD);
  }
}

SEC("tp_btf/task_rename")
int BPF_PROG(check_rename, struct task_struct* task, const char* name) {
  METERED(WS_EXPENSE_OTHER);
  check_name(task, name);
  return 0;
}

SEC("iter/task")
int scan_names(struct bpf_iter__task* ctx) {
  const struct task_struct* task = ctx->task;
  if (task && task->mm) check_name(task, task->comm);
  return 0;
}

// Monitoring tools open /dev/nvidia0 too, but only compute contexts need these two devices.
SEC("iter/task_file")
int scan_gpu_files(struct bpf_iter__task_file* ctx) {
  const struct task_struct* task = ctx->task;
  const struct file* file = ctx->file;
  if (!task || !file || (file->f_inode->i_mode & S_IFMT) != S_IFCHR) return 0;
  char name[WS_NAME_SIZE] = {};
  bpf_probe_read_kernel_str(name, sizeof(name), BPF_CORE_READ(file, f_path.dentry, d_name.name));
  if (EQUALS(name, "nvidia-uvm") || EQUALS(name, "kfd")) add_clue(task, WS_CLUE_GPU);
  return 0;
}
