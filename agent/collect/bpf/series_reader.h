#pragma once

#include <functional>
#include <span>

#include "base/result.h"
#include "frame/bursts.h"
#include "whystall/series.h"

struct bpf_map;

namespace whystall {

// Reads the rows of bpf/lib/series.h, each millisecond once.
class SeriesReader {
 public:
  struct Stretch {
    std::uint64_t owner = 0;
    std::string name;
    Nanos start = 0;
    Nanos watched_before = 0;
    std::span<const ws_series_slot> slots;  // one for each millisecond
  };

  SeriesReader(const bpf_map* rows, std::span<const ws_series_head> heads)
      : rows_(rows), heads_(heads) {}

  // Visits the devices that have been in use in the last few seconds.
  Result<> read(const std::function<void(const Stretch&)>& visit);

 private:
  const bpf_map* rows_;
  std::span<const ws_series_head> heads_;
  std::int64_t first_ms_ = monotonic_now() / kMillisecond + 1;
  std::int64_t next_ms_ = first_ms_;
};

}  // namespace whystall
