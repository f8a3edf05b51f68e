#pragma once

#include <span>

#include "frame/bursts.h"
#include "frame/rdma.h"

namespace whystall {

// Follows one port's fast samples, and finds their bursts and dips.
class PortSeries {
 public:
  explicit PortSeries(const std::string& port);

  // Some firmware updates its counters less often than we read them, which shows as lumps that the
  // line could not have carried. Returns the samples with each lump spread over the wait for it.
  std::vector<RdmaSample> add(std::span<const RdmaSample> samples, std::uint64_t line_rate,
                              BurstTable& found);

 private:
  std::optional<RdmaSample> without_lumps(RdmaSample sample, std::uint64_t line_rate);

  std::vector<RateWatch> watches_;
  std::optional<RdmaSample> held_;
  bool stood_still_ = false;
  Nanos lumpy_until_ = 0;
};

}  // namespace whystall
