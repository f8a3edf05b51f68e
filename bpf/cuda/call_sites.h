// The places to which a process's CUDA calls return. A return probe would replace the return
// address, which ends a job that unwinds through the call. So that address is only read, and user
// space sets an ordinary probe there.
#pragma once

#include "lib/maps.h"
#include "whystall/cuda.h"

struct ws_cuda_process processes[WS_CUDA_PROCESSES];

// Returns WS_CALL_SITES if user space has not dealt with the address.
static __always_inline __u64 find_site(const struct ws_cuda_process* process, __u64 address) {
  __u64 site = 0;
  while (site < WS_CALL_SITES && process->sites[site].address != address) ++site;
  return site;
}

// If its slot is taken, the site is reported at a later call.
static __always_inline void report_site(struct ws_cuda_process* process, __u64 address) {
  __u64 slot = address * GOLDEN_RATIO >> (64 - WS_NEW_SITE_BITS);
  barrier_var(slot);
  struct ws_new_site* site = &process->new_sites[slot & ((1 << WS_NEW_SITE_BITS) - 1)];
  if (site->address) return;
  if (bpf_probe_read_user(site->code, sizeof(site->code), (const void*)(address - WS_SITE_REACH)))
    return;
  site->address = address;
}

// Whether the end of a call that returns to the address will be seen.
static __always_inline bool is_probed(struct ws_cuda_process* process, __u64 address) {
  __u64 site = find_site(process, address);
  barrier_var(site);
  if (site < WS_CALL_SITES) return process->sites[site].is_probed;
  report_site(process, address);
  return false;
}

// False once the thread has left the call, as by an exception, and has used its stack since.
static __always_inline bool is_on_stack(const struct ws_open_call* call) {
  for (__u64 depth = 0; depth < WS_RETURN_ADDRESS_WORDS; ++depth) {
    const __u64 word = user_word_at(call->stack_pointer - depth * sizeof(word));
    if (ws_is_same_address(word, call->return_address)) return true;
  }
  return false;
}
