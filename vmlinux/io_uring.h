// io_uring's types. See vmlinux.h. Only its own hooks may name them, since a kernel can be built
// without, and a program that names an absent type needs CAP_SYS_ADMIN to load.
#pragma once

#include "vmlinux.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct io_kiocb {
  __u8 opcode;
  unsigned int flags;
  struct io_ring_ctx* ctx;
  __u64 user_data;  // in Linux 5.15
};
// A read or a write, which lies at the start of its io_kiocb.
struct io_rw {
  __u64 addr;
  __u32 len;
};
struct io_uring_task {
  struct file* registered_rings[16];
};

#pragma clang attribute pop
