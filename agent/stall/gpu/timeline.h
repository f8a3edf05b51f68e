#pragma once

#include <deque>
#include <optional>

#include "frame/frame.h"

namespace whystall {

// When each GPU was busy, on the clock of the threads' timelines, and who uses it.
class GpuTimeline {
 public:
  void add(const Frame& frame);
  void drop_before(Nanos time);

  // Where a part of the span is not covered yet, the rest speaks for it.
  std::optional<double> busy_share(GpuIndex gpu, Span span) const;

  // With the memory that it holds on each. A stray context on another rank's GPU is left out.
  std::map<GpuIndex, std::uint64_t> gpus_of(Pid pid) const;

 private:
  struct Use {
    std::map<GpuIndex, std::uint64_t> memory;
    Nanos seen_at = 0;
  };

  std::map<GpuIndex, std::deque<BusySample>> activity_;
  std::map<Pid, Use> users_;
};

// Whether so much memory, beside a larger holding, stands for real work on that GPU.
constexpr bool is_real_holding(std::uint64_t memory, std::uint64_t larger) {
  return memory >= larger / 4;
}

}  // namespace whystall
