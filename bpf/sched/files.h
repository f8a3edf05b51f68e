// From a descriptor to its file, and from a file to its filesystem.
#pragma once

#include "lib/kernel.h"

static __always_inline struct file* open_file(const struct task_struct* task, __u32 fd) {
  const struct fdtable* table = task->files->fdt;
  struct file* file = NULL;
  if (fd < table->max_fds) bpf_probe_read_kernel(&file, sizeof(void*), table->fd + fd);
  return file;
}

// 0 unless it is a plain file, a directory or a block device.
static __always_inline __u32 filesystem_of_file(const struct file* file) {
  const struct inode* inode = BPF_CORE_READ(file, f_inode);
  const __u32 type = BPF_CORE_READ(inode, i_mode) & S_IFMT;
  // A device's own file lies in /dev, which says nothing of where its data is.
  if (type == S_IFBLK) return BPF_CORE_READ(inode, i_rdev);
  return type == S_IFREG || type == S_IFDIR ? BPF_CORE_READ(inode, i_sb, s_dev) : 0;
}
