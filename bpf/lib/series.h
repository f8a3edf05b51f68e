// Keeps the last few seconds of each busy device's counters, a millisecond at a time, so that user
// space can find bursts. A device claims a row, which is a ring of slots, on its first event. User
// space only reads; an idle row is taken over by the next device that needs one.
//
// Define SERIES_ROWS before including this.
#pragma once

#include "lib/slots.h"
#include "whystall/series.h"

enum {
  // Longer than user space goes on reading an idle row, so that it never mixes up two devices.
  SERIES_IDLE_MS = 10000,
  // A device that found no free row does not pay for a search on each of its events.
  SERIES_RETRY_MS = 1000,
  NS_PER_MS = 1000000,
};

struct ws_series_head series_heads[SERIES_ROWS];

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, SERIES_ROWS);
  __uint(key_size, sizeof(__u32));
  __uint(value_size, sizeof(struct ws_series_row));
} series SEC(".maps");

// Where a device's row and slot were last found. On each event that saves a hash lookup and two
// divisions, which the JIT does not turn into multiplications.
struct row_hint {
  __u32 row, place;
  __u64 search_after_ms;
};
SLOT_TABLE(row_hints, struct row_hint, 11)

// Returns SERIES_ROWS if there is no room.
__noinline __u32 claim_row(__u64 owner, __u64 ms, __u32 first_row) {
  for (__u32 row = 0; row < SERIES_ROWS; ++row) {
    if (series_heads[row].owner == owner) return row;
  }
  for (__u32 row = 0; row < SERIES_ROWS; ++row) {
    struct ws_series_head* head = &series_heads[row];
    if (row < first_row || (head->owner && head->last_ms + SERIES_IDLE_MS > ms)) continue;
    head->last_ms = ms;
    head->owner = owner;
    return row;
  }
  return SERIES_ROWS;
}

// The device's counters for this millisecond, or null if it has no row. `name` is a kernel address.
// Two CPUs that begin a millisecond at once can lose an event.
static __always_inline __u32* series_values(__u64 owner, const char* name, __u32 first_row,
                                            __u64 now) {
  struct row_hint* hint = slot_in_row_hints(owner);
  if (!hint) return NULL;
  __u64 row = hint->row;
  barrier_var(row);
  if (row >= SERIES_ROWS || series_heads[row].owner != owner) {
    if (now < hint->search_after_ms * NS_PER_MS) return NULL;
    const __u64 ms = now / NS_PER_MS;
    row = hint->row = claim_row(owner, ms, first_row);
    barrier_var(row);
    if (row >= SERIES_ROWS) {
      hint->search_after_ms = ms + SERIES_RETRY_MS;
      return NULL;
    }
  }
  struct ws_series_head* head = &series_heads[row];
  const __u32 key = row;
  struct ws_series_row* slots = bpf_map_lookup_elem(&series, &key);
  __u64 ms = head->last_ms, place = hint->place;
  barrier_var(place);
  if (!slots || place >= WS_SERIES_MS) return NULL;
  struct ws_series_slot* slot = &slots->slots[place];
  if (slot->ms == (__u32)ms && now - ms * NS_PER_MS < NS_PER_MS) return slot->values;

  ms = now / NS_PER_MS;
  place = hint->place = ms % WS_SERIES_MS;
  barrier_var(place);
  if (place >= WS_SERIES_MS) return NULL;
  slot = &slots->slots[place];
  if (slot->ms != (__u32)ms) {
    *slot = (struct ws_series_slot){.ms = ms};
    head->last_ms = ms;
    if (name) bpf_probe_read_kernel(head->name, sizeof(head->name), name);
  }
  return slot->values;
}
