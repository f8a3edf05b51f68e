// What the threads that libraries name are for.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "frame/stacks.h"
#include "whystall/library_threads.h"

namespace whystall {

inline constexpr std::string_view kWorkerName = "pt_data_worker";

struct LibraryThread {
  std::string_view prefix;
  Phase phase;
};

#define WHYSTALL_ROW(prefix, talks_to_ranks) \
  LibraryThread{prefix, (talks_to_ranks) ? Phase::ranks : Phase::compute},
inline constexpr std::array kLibraryThreads{
    WS_LIBRARY_THREADS(WHYSTALL_ROW)  // those that the BPF programs know too
    LibraryThread{"pt_data_", Phase::loading},
    LibraryThread{"[DALI]", Phase::loading},
    LibraryThread{"tf_data", Phase::loading},
    LibraryThread{"tf_XLA", Phase::compute},
};
#undef WHYSTALL_ROW

constexpr LibraryThread library_thread(std::string_view name) {
  const auto* row = std::ranges::find_if(
      kLibraryThreads, [&](const LibraryThread& each) { return name.starts_with(each.prefix); });
  return row == kLibraryThreads.end() ? LibraryThread{{}, Phase::none} : *row;
}

// It computes or talks to other ranks, and so loads no input whatever else it seems to do.
constexpr bool is_training_thread(std::string_view name) {
  const Phase phase = library_thread(name).phase;
  return phase == Phase::compute || phase == Phase::ranks;
}

}  // namespace whystall
