// The millisecond series of bpf/lib/series.h.
#pragma once

#include "whystall/abi.h"

enum {
  WS_SERIES_MS = 3000,  // a row holds three ticks, so a late one loses nothing
  WS_SERIES_VALUES = 4,
  WS_INTERFACE_ROWS = 48,
  WS_HARDWARE_ROWS = 16,  // of those, the ones that virtual interfaces must leave free
  WS_DISK_ROWS = 32,
};

enum ws_interface_series { WS_SENT_BYTES, WS_RECEIVED_BYTES, WS_DROPS, WS_RETRANSMITS };

// Each count is followed by the microseconds that those requests took.
enum ws_disk_series { WS_READS, WS_READ_US, WS_WRITES, WS_WRITE_US };

struct ws_series_head {
  __u64 owner;  // namespace << 32 | index, or 1 << 32 | disk; 0 while the row is free
  __u64 last_ms;
  char name[WS_NAME_SIZE];
};
WS_ASSERT_SIZE(struct ws_series_head, 32);

// A millisecond of CLOCK_MONOTONIC is in slot `ms % WS_SERIES_MS`, if anything happened in it.
struct ws_series_slot {
  __u32 ms;  // the low bits
  __u32 values[WS_SERIES_VALUES];
};

struct ws_series_row {
  struct ws_series_slot slots[WS_SERIES_MS];
};
WS_ASSERT_SIZE(struct ws_series_row, 60000);
