// The threads that PyTorch, CUDA and the collective libraries start in a trainer, known by the
// start of their names. None of them loads input. BPF programs and the analysis share this table.
#pragma once

// The columns are the prefix and two marks, since the users need different subsets:
//
// talks_to_ranks  It has a connection to each other rank, by the hundred, which are not followed.
// is_nccl         It shows that the process takes part in collectives on the GPU. Gloo and the
//                 TCP store work on the CPU, so they do not make a waiting GPU look busy.
#define WS_LIBRARY_THREADS(ROW)    \
  ROW("NCCL", true, true)          \
  ROW("gloo", true, false)         \
  ROW("pt_gloo", true, false)      \
  ROW("pt_nccl", true, true)       \
  ROW("pt_tcpstore", true, false)  \
  ROW("pt_autograd", false, false) \
  ROW("cuda", false, false)
