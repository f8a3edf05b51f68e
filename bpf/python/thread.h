// What bpf/python.bpf.c keeps for each watched thread.
#pragma once

#include "lib/kernel.h"

struct python_thread {
  __u64 state;  // its PyThreadState
};
