// Looks threads up in the table of whystall/library_threads.h, which explains the columns.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "whystall/library_threads.h"

namespace whystall {

struct LibraryThread {
  std::string_view prefix;
  bool talks_to_ranks;
  bool is_nccl;
};

#define WHYSTALL_ROW(prefix, talks_to_ranks, is_nccl) \
  LibraryThread{prefix, talks_to_ranks, is_nccl},
inline constexpr std::array kLibraryThreads{WS_LIBRARY_THREADS(WHYSTALL_ROW)};
#undef WHYSTALL_ROW

constexpr bool is_library_thread(std::string_view name) {
  return std::ranges::any_of(
      kLibraryThreads, [&](const LibraryThread& row) { return name.starts_with(row.prefix); });
}

constexpr bool is_nccl_thread(std::string_view name) {
  return std::ranges::any_of(kLibraryThreads, [&](const LibraryThread& row) {
    return row.is_nccl && name.starts_with(row.prefix);
  });
}

}  // namespace whystall
