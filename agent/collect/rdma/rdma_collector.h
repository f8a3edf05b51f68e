#pragma once

#include "collect/collector.h"
#include "collect/rdma/fast_sampler.h"
#include "collect/rdma/port_series.h"

namespace whystall {

// Reads the counters of RDMA ports. They are a port's, and cannot be split by job.
//
// Each read is a command to the card's firmware and can hang, so all are made in the background. A
// device has one thread for its bytes and first signs of trouble (FastSampler), and one for the
// rest of sysfs. collect() only merges their latest results, so a device that hangs is missing
// alone.
class RdmaCollector final : public Collector {
 public:
  RdmaCollector(const Settings& settings, const NetworkNamespaces& namespaces);

  Result<> collect(Frame& frame) override;
  Status status() const override;

  // See FastSampler for both.
  Nanos news_due() const;
  std::vector<std::function<RdmaPorts()>> peepholes() const;

 private:
  struct Device {
    Device(const RdmaTree& tree, const std::string& name);

    Polled<RdmaPorts> slow;
    FastSampler fast;
    Nanos found_at = monotonic_now();
  };

  void follow_devices();
  // Fails while a device's reads hang. The others go on.
  Result<> check_answers() const;

  RdmaTree tree_;
  bool excludes_some_;
  Polled<std::map<RdmaPortKey, Counts>> ethtool_;  // one for all, since it takes a global lock
  std::map<std::string, Device> devices_;
  std::map<RdmaPortKey, PortSeries> series_;
  Nanos collected_at_ = 0;
  bool has_read_a_port_ = false;  // in the last tick
};

}  // namespace whystall
