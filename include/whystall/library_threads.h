// The threads that PyTorch, CUDA and the collective libraries start in a trainer, known by the
// start of their names. None of them loads input. BPF programs and the analysis share this table.
#pragma once

// The second column marks those that have a connection to each other rank, by the hundred, which
// are not followed.
#define WS_LIBRARY_THREADS(ROW) \
  ROW("NCCL", true)             \
  ROW("gloo", true)             \
  ROW("pt_gloo", true)          \
  ROW("pt_nccl", true)          \
  ROW("pt_tcpstore", true)      \
  ROW("pt_autograd", false)     \
  ROW("cuda", false)
