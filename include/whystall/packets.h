// The maps of bpf/net/stages.h and bpf/net/drops.h. A network namespace is known by its inode.
#pragma once

#include "whystall/histogram.h"

enum ws_stage {
  WS_STAGE_SEND,      // from TCP to the interface's queue
  WS_STAGE_QDISC,     // in that queue
  WS_STAGE_DRIVER,    // in the driver's transmit function
  WS_STAGE_ARRIVAL,   // from the driver to the stack
  WS_STAGE_PROTOCOL,  // through the stack to the socket
  WS_STAGE_SOCKET,    // waiting there for the reader
  WS_STAGE_COUNT,
};

// Virtual interfaces come and go by the hundred, and must leave room for the hardware.
enum { WS_MAX_INTERFACES = 96, WS_MAX_VIRTUAL_INTERFACES = 48 };

// The budget for timing. A packet is drawn up to three times on its way out and in, so all are
// timed up to about a thousand a second. At most, sampling is thinned to one in WS_WIDEST_MASK + 1.
enum { WS_DRAWS_PER_SECOND = 4000, WS_WIDEST_MASK = (1 << 14) - 1 };

// All zero for the interfaces that found no room.
struct ws_interface_key {
  __u32 netns;
  __u32 index;
};
WS_ASSERT_SIZE(struct ws_interface_key, 8);

struct ws_interface_name {
  char text[WS_NAME_SIZE];
  __u64 is_virtual;
};
WS_ASSERT_SIZE(struct ws_interface_name, 24);

struct ws_interface {
  struct ws_interface_name name;
  struct ws_histogram stages[WS_STAGE_COUNT];
};
WS_ASSERT_SIZE(struct ws_interface, 10536);

// The reason that we give where the kernel has none for a full queue. Its own are far lower.
enum { WS_DROPPED_BY_QUEUE = 0xffff };

struct ws_drop_key {
  __u32 netns;
  __u32 reason;
  char interface[WS_NAME_SIZE];  // empty if the packet no longer names a device
};
WS_ASSERT_SIZE(struct ws_drop_key, 24);
