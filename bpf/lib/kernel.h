// Kernel constants that BTF lacks, and accessors that hide how kernels and architectures differ.
#pragma once

#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

enum {
  PF_EXITING = 0x4,
  PF_IO_WORKER = 0x10,
  PF_FORKNOEXEC = 0x40,
  PF_KTHREAD = 0x200000,
  TASK_HALTED = 0x4 | 0x8,  // stopped or traced
};
enum {
  S_IFMT = 0170000,
  S_IFSOCK = 0140000,
  S_IFREG = 0100000,
  S_IFBLK = 0060000,
  S_IFDIR = 0040000,
  S_IFCHR = 0020000,
  S_IFIFO = 0010000,
};
enum { AF_UNIX = 1, O_CREAT = 0100, POLLIN = 1 };
enum { MINORBITS = 20 };  // a device number is major << MINORBITS | minor

static __always_inline __u32 disk_number(const struct gendisk* disk) {
  return (__u32)disk->major << MINORBITS | (__u32)disk->first_minor;
}

// Linux 5.17 removed request.rq_disk.
static __always_inline struct gendisk* request_disk(const struct request* rq) {
  const struct request___with_disk* old = (const void*)rq;
  if (bpf_core_field_exists(old->rq_disk)) return old->rq_disk;
  return rq->q->disk;
}

// Absent without CONFIG_TASK_XACCT.
static __always_inline __u64 task_read_chars(const struct task_struct* task) {
  return bpf_core_field_exists(task->ioac.rchar) ? task->ioac.rchar : 0;
}

static __always_inline __u64 thread_pointer(const struct task_struct* task) {
#if defined(__TARGET_ARCH_x86)
  return task->thread.fsbase;
#else
  return task->thread.uw.tp_value;
#endif
}

// How long a task has been off its CPU, or 0 if that is not known. The scheduler has a clock of its
// own, whose present time is about when the running task arrived.
static __always_inline __u64 time_off_cpu(const struct task_struct* task) {
  if (!bpf_core_field_exists(task->sched_info.last_arrival)) return 0;
  const __u64 arrived = task->sched_info.last_arrival;
  const __u64 left = arrived + task->se.sum_exec_runtime - task->se.prev_sum_exec_runtime;
  const __u64 now = bpf_get_current_task_btf()->sched_info.last_arrival;
  return arrived && now > left ? now - left : 0;
}

// The user registers saved on entry to the kernel. The call number is negative when the task
// entered by a fault or an interrupt.
struct entry {
  long call;
  __u64 args[4];
  __u64 stack_pointer;
};

static __always_inline struct entry task_entry(struct task_struct* task) {
  const struct pt_regs* regs = (const struct pt_regs*)bpf_task_pt_regs(task);
#if defined(__TARGET_ARCH_x86)
  return (struct entry){(long)regs->orig_ax, {regs->di, regs->si, regs->dx, regs->r10}, regs->sp};
#else
  return (struct entry){
      regs->syscallno, {regs->orig_x0, regs->regs[1], regs->regs[2], regs->regs[3]}, regs->sp};
#endif
}

// 0 if it cannot be read.
static __always_inline __u64 user_word_at(__u64 address) {
  __u64 word = 0;
  bpf_probe_read_user(&word, sizeof(word), (const void*)address);
  return word;
}

// At a uprobe on a function's first instruction.
struct user_call {
  __u64 args[5];
  __u64 stack_pointer;
  __u64 return_address;
};

static __always_inline struct user_call user_call_of(const struct pt_regs* regs) {
#if defined(__TARGET_ARCH_x86)
  return (struct user_call){
      {regs->di, regs->si, regs->dx, regs->cx, regs->r8}, regs->sp, user_word_at(regs->sp)};
#else
  return (struct user_call){
      {regs->regs[0], regs->regs[1], regs->regs[2], regs->regs[3], regs->regs[4]},
      regs->sp,
      regs->regs[30]};
#endif
}

// At a uprobe on the instruction after a call: whether the thread has come by that call's return,
// and not by a jump, as from a `catch`.
static __always_inline bool has_returned_from(const struct pt_regs* regs, __u64 stack_pointer,
                                              __u64 return_address) {
#if defined(__TARGET_ARCH_x86)
  return regs->sp == stack_pointer + 8 && user_word_at(stack_pointer) == return_address;
#else
  return regs->sp == stack_pointer && regs->regs[30] == return_address;
#endif
}

// Whether the running task itself caused this tracepoint. In an interrupt, `current` is whichever
// task happened to be running, so a time-out could pass for a wake-up by that task.
//
// Interrupts and softirqs that cut into kernel code run on a stack of their own, and a
// tracepoint's arguments lie on the stack in use. One that cuts into user code may stay on the
// task's stack, but then the task is in no system call. Testing both costs less than hooking every
// interrupt.
static __always_inline bool acts_on_its_own(struct task_struct* task, const void* arguments) {
  const char* top = (const char*)bpf_task_pt_regs(task);
  __u64 top_address = 0;  // older verifiers refuse to take a number from a pointer
  bpf_probe_read_kernel(&top_address, sizeof(top_address), &top);
  const __u64 depth = top - (const char*)arguments;
  const __u64 size = top_address - (__u64)task->stack;
  return depth < size && (task_entry(task).call >= 0 || (task->flags & PF_EXITING));
}
