#pragma once

#include "collect/collector.h"
#include "collect/rdma/fast_sampler.h"
#include "collect/rdma/port_series.h"

namespace whystall {

// The counters of RDMA ports. Every read is made in the background, since each waits for firmware.
class RdmaCollector final : public Collector {
 public:
  RdmaCollector(const Settings& settings, const NetworkNamespaces& namespaces);

  Result<> collect(Frame& frame) override;
  Status status() const override;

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
