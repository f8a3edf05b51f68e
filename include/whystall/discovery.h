// The map of bpf/discovery.bpf.c: processes that look like part of a training job, by PID.
#pragma once

#include "whystall/abi.h"

enum ws_clue {
  WS_CLUE_WORKER = 1,         // it is a loader's worker process
  WS_CLUE_LOADER_THREAD = 2,  // it has a loader's thread
  WS_CLUE_GPU = 4,            // it has a GPU compute device open
};

struct ws_candidate {
  __u32 clues;
  // Ancestors, or 0 where one runs another program: an orphan's parent is init.
  __u32 parent_pid;
  __u32 grandparent_pid;
  char name[WS_NAME_SIZE];
};
WS_ASSERT_SIZE(struct ws_candidate, 28);
