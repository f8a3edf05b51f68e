// One value for each CPU, such as working memory that does not fit on a program's stack.
#pragma once

#include "lib/kernel.h"

// Hooks that share one must allow for interrupts, which are off in those that sample stacks.
#define PER_CPU_SCRATCH(name)                                  \
  struct {                                                     \
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);                   \
    __uint(max_entries, 1);                                    \
    __type(key, __u32);                                        \
    __type(value, struct name);                                \
  } name##_scratch SEC(".maps");                               \
  static __always_inline struct name* this_cpus_##name(void) { \
    const __u32 only = 0;                                      \
    return bpf_map_lookup_elem(&name##_scratch, &only);        \
  }
