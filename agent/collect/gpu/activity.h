#pragma once

#include <functional>
#include <span>

#include "collect/gpu/nvml.h"

namespace whystall {

// Puts what NVML says about a GPU's activity on our clock, as stretches that do not overlap.
//
// The driver keeps a buffer of samples, each with the time of its end but not its length, on a
// clock that differs between drivers. The clock is the one on which the newest sample looks recent,
// and the length is learned from the samples' spacing. Nothing within one sample can be told apart.
class ActivityLog {
 public:
  // What the clocks that a driver may stamp its samples with say now.
  struct Clocks {
    Nanos monotonic = 0;
    Nanos boot = 0;
    Nanos wall = 0;
  };

  std::uint64_t last_stamp() const { return last_stamp_; }

  // The driver's buffer runs dry on an idle GPU, and some have none. `busy_now` is asked then.
  void add(std::span<const NvmlSample> samples, const Clocks& now,
           const std::function<std::optional<double>()>& busy_now);

  const std::vector<BusySample>& recent() const { return recent_; }

 private:
  void add_samples(std::span<const NvmlSample> samples, const Clocks& now);
  void learn_period(std::span<const NvmlSample> samples);
  void cover(Nanos start, Nanos end, double busy, std::optional<bool> lags = {});

  std::vector<BusySample> recent_;
  Nanos covered_until_ = 0;
  Nanos buffer_used_at_ = 0;
  std::uint64_t last_stamp_ = 0;
  std::vector<Nanos> spacings_;
  Nanos period_ = kSecond;
};

}  // namespace whystall
