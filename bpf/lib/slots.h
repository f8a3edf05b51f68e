// State for short-lived kernel objects, indexed by a hash of the object's address, with no chains.
// A collision costs one object its measurement, which is cheaper than a locked hash table for all.
#pragma once

#include "lib/maps.h"

#define SLOT_TABLE(name, slot_type, bits)                            \
  struct {                                                           \
    __uint(type, BPF_MAP_TYPE_ARRAY);                                \
    __uint(max_entries, 1 << (bits));                                \
    __type(key, __u32);                                              \
    __type(value, slot_type);                                        \
  } name SEC(".maps");                                               \
  static __always_inline slot_type* slot_in_##name(__u64 identity) { \
    const __u32 index = identity * GOLDEN_RATIO >> (64 - (bits));    \
    return bpf_map_lookup_elem(&(name), &index);                     \
  }

// Turns a pointer into a number that identifies the object within one program file. The verifier
// refuses a plain cast, and subtracting another pointer is the cheapest way that it allows.
static __always_inline __u64 address_of(const void* object) {
  return (const char*)object - (const char*)&lost_events;
}
