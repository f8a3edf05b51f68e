// The kernel types and fields that the BPF programs read, and no others. libbpf relocates every
// access against the running kernel's BTF, so order and offsets here do not matter.
#pragma once

#include "bpf_uapi.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

#if defined(__TARGET_ARCH_x86)
struct pt_regs {
  unsigned long di, si, dx, cx, r8, r10, sp, orig_ax;
};
#elif defined(__TARGET_ARCH_arm64)
struct pt_regs {
  __u64 regs[31];
  __u64 sp, orig_x0;
  __s32 syscallno;
};
#else
#error "whystall supports x86-64 and arm64"
#endif

// Files

struct super_block {
  __u32 s_dev;
  void* s_fs_info;
};
struct inode {
  __u16 i_mode;
  __u32 i_rdev;
  struct super_block* i_sb;
};
struct qstr {
  const unsigned char* name;
};
struct dentry {
  struct qstr d_name;
  struct super_block* d_sb;
};
struct path {
  struct dentry* dentry;
};
struct nameidata {
  struct path path;
  struct inode* inode;
};
typedef struct {
  __s64 counter;
} atomic64_t;
struct file {
  struct path f_path;
  struct inode* f_inode;
  void* private_data;
  struct {
    atomic64_t refcnt;
  } f_ref;
};
struct file___with_count {
  atomic64_t f_count;
};
struct fdtable {
  unsigned int max_fds;
  struct file** fd;
};
struct files_struct {
  struct fdtable* fdt;
};
struct pipe_inode_info {
  unsigned int head, tail;
};
struct address_space {
  struct inode* host;
};
struct page {
  struct address_space* mapping;
};

// Tasks

struct mm_struct {
  struct file* exe_file;
};
struct task_io_accounting {
  __u64 rchar, wchar, read_bytes, write_bytes;
};
struct ns_common {
  unsigned int inum;
};
struct pid_namespace {
  struct ns_common ns;
};
struct upid {
  int nr;
  struct pid_namespace* ns;
};
struct pid {
  unsigned int level;
  struct upid numbers[1];
};
#if defined(__TARGET_ARCH_x86)
struct thread_struct {
  unsigned long fsbase;
};
#else
struct thread_struct {
  struct {
    unsigned long tp_value;
  } uw;
};
#endif
struct bpf_local_storage;
struct sched_info {
  __u64 last_arrival;
};
struct sched_entity {
  __u64 sum_exec_runtime, prev_sum_exec_runtime;
};
typedef struct {
  __u32 val;
} kuid_t;
struct user_namespace {
  struct user_namespace* parent;
  int level;
  kuid_t owner;
};
struct cred {
  kuid_t uid;
  struct user_namespace* user_ns;
};
struct task_struct {
  unsigned int __state;
  void* stack;
  unsigned int flags;
  struct sched_entity se;
  struct sched_info sched_info;
  int exit_state;
  unsigned in_iowait : 1;
  int pid, tgid;
  struct pid* thread_pid;
  struct task_struct *real_parent, *group_leader;
  struct mm_struct* mm;
  __u64 start_time, self_exec_id;
  unsigned long nvcsw, nivcsw;
  const struct cred* real_cred;
  char comm[16];
  struct nameidata* nameidata;
  struct files_struct* files;
  struct io_uring_task* io_uring;
  struct pipe_inode_info* splice_pipe;
  struct task_io_accounting ioac;
  struct bpf_local_storage* bpf_storage;
  struct thread_struct thread;
};
struct seq_file;
struct bpf_iter_meta {
  struct seq_file* seq;
};
struct bpf_iter__task {
  struct bpf_iter_meta* meta;
  struct task_struct* task;
};
struct bpf_iter__task_file {
  struct task_struct* task;
  struct file* file;
};

// Block I/O

struct kernfs_node {
  __u64 id;
};
struct cgroup {
  struct kernfs_node* kn;
};
struct cgroup_subsys_state {
  struct cgroup* cgroup;
};
struct blkcg {
  struct cgroup_subsys_state css;
};
struct blkcg_gq {
  struct blkcg* blkcg;
};
struct gendisk {
  int major, first_minor;
  char disk_name[32];
  struct request_queue* queue;
};
struct block_device {
  struct gendisk* bd_disk;
};
struct bvec_iter {
  unsigned int bi_size;
};
struct bio {
  struct block_device* bi_bdev;
  unsigned int bi_opf;
  __u8 bi_status;
  struct bvec_iter bi_iter;
  struct blkcg_gq* bi_blkg;
};
struct request_queue {
  const struct blk_mq_ops* mq_ops;
  struct gendisk* disk;
};
struct request {
  struct request_queue* q;
  unsigned int cmd_flags, rq_flags, __data_len;
  struct bio* bio;
  __u64 start_time_ns, io_start_time_ns;
};
struct request___with_disk {
  struct gendisk* rq_disk;
};

#pragma clang attribute pop
