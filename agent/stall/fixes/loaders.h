// Which loader a rank waits for, and what its settings are called.
#pragma once

#include "stall/period.h"

namespace whystall {

// A name is empty if the library has no such setting.
struct LoaderWords {
  std::string_view workers, prefetch, persistent, in_order;
  std::string_view where;  // to set them
};

struct Loader {
  LoaderWords words;
  std::optional<std::size_t> workers;  // absent where it is not known
  bool has_threads = false;            // and not processes
  bool may_need_shards = false;
};

Loader loader_of(const RankPeriod& rank);

// Whether most of the stall is the trainer's own work on its batches.
bool makes_own_batches(const RankPeriod& rank);

}  // namespace whystall
