// When each GPU was busy, on the clock of the threads' timelines, and who uses it.
//
// Limits: NVML's samples cover a sixth of a second at best, and do not say whose kernels ran. Users
// are therefore known only by the memory that they hold.
#pragma once

#include <deque>
#include <optional>

#include "frame/frame.h"

namespace whystall {

class GpuTimeline {
 public:
  void add(const Frame& frame);
  void drop_before(Nanos time);

  // The mean of the samples in the span, or none if they cover too little of it.
  std::optional<double> busy_share(GpuIndex gpu, Span span) const;

  // Whether most of the span has only samples that may be late.
  bool lags(GpuIndex gpu, Span span) const;

  // With the memory that it holds on each. A stray context on another rank's GPU is not a use.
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
  // A rank often opens a context on another rank's GPU, which holds far less than a model does.
  constexpr std::uint64_t kStrayIsSmallerBy = 4;
  return memory >= larger / kStrayIsSmallerBy;
}

}  // namespace whystall
