// This node's names and addresses, by which a cluster's hops and ports are tied to it.
#pragma once

#include "base/address.h"
#include "metrics/series.h"

namespace whystall {

struct NodeNameSeries : MetricSet {
  Metric host_name{this, "whystall_node_info", gauge, "hostname",
                   "1, with the name by which LLDP knows this node."};
  Metric interfaces{this,
                    "whystall_interface_info",
                    gauge,
                    "interface address mac",
                    "1 for each address of this node.",
                    at_most(64)};

  void fill(const std::string& host, const std::vector<OwnAddress>& addresses,
            SeriesStore& store) const {
    store.clear({&host_name, &interfaces});
    store.at(host_name, {host}).value = 1;
    for (const OwnAddress& own : addresses)
      store.at(interfaces, {own.interface, own.address.text(), own.mac}).value = 1;
  }
};

inline constexpr NodeNameSeries kNodeNameSeries;

}  // namespace whystall
