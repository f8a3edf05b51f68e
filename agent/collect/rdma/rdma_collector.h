#pragma once

#include "collect/collector.h"
#include "collect/rdma/ethtool_sampler.h"
#include "collect/rdma/port_sampler.h"
#include "collect/rdma/port_series.h"

namespace whystall {

// Reads the counters of RDMA ports. They are a port's, and cannot be split by job.
//
// Each read is a command to the card's firmware and can hang, so all are made in the background,
// and within one budget. collect() only merges their latest results, so a port that hangs is
// missing alone.
class RdmaCollector final : public Collector {
 public:
  RdmaCollector(const Settings& settings, const NetworkNamespaces& namespaces);

  Result<> collect(Frame& frame) override;
  Status status() const override;

  // See PortSampler for both.
  Nanos news_due() const;
  std::vector<std::function<RdmaPorts()>> peepholes() const;

 private:
  struct Port {
    PortSampler sampler;
    PortSeries series;
    Nanos found_at = monotonic_now();
    bool was_given_up = false;
  };

  void follow_ports();
  // Fails while a port's reads hang. The others go on.
  Result<> check_answers() const;

  RdmaTree tree_;
  bool excludes_some_;
  CommandBudget budget_;
  Rota rota_;
  std::vector<std::string> devices_;
  Nanos devices_changed_at_ = 0;
  Nanos listed_at_ = 0;
  std::map<RdmaPortKey, Port> ports_;
  std::size_t ports_ever_ = 0;
  std::optional<EthtoolSampler> ethtool_;  // it starts once the ports know their interfaces
  Nanos collected_at_ = 0;
  // In the last tick.
  std::vector<std::string> silent_;
  bool has_read_a_port_ = false;
};

}  // namespace whystall
