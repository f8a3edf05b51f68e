// What is cabled to what, from LLDP, and whose each address is.
//
// A switch is known by its LLDP name, and a node by its host name or a MAC address. No routing
// table is read: uplinks are inferred by counting tiers up from the switches that have nodes on
// them, which fits a leaf-spine network.
#pragma once

#include "cluster/model/facts.h"

namespace whystall {

class Topology {
 public:
  struct End {
    PortKey
        port;  // its device is a switch, a NodeId, or the name of something that we do not watch
    enum class Kind : std::uint8_t { watched_switch, node, stranger } kind = Kind::stranger;
  };

  explicit Topology(const ClusterFacts& facts);

  const End* far_end(const PortKey& port) const;
  const PortKey* port_with(const std::string& address) const;
  const NodeId* node_with(const std::string& address) const;
  std::string describe(const End& end) const;
  // "spine2 (10.2.1.1)", or as much of that as is known. It may also be a NodeId.
  std::string describe_hop(const std::string& address) const;

  // The ports that lead away from the nodes, by switch.
  const std::map<std::string, std::vector<std::string>>& uplinks() const { return uplinks_; }

  // The lower end of a port's cable, if that is an uplink.
  std::optional<PortKey> as_uplink(const PortKey& port) const;
  // The nodes whose way to the rest of the cluster may lead through this port's cable.
  NodeIds nodes_behind(const PortKey& port) const;

 private:
  void read_neighbours();
  void find_uplinks();
  void add_nodes_under(const std::string& device, std::set<std::string>& visited,
                       NodeIds& nodes) const;

  const ClusterFacts& facts_;
  std::map<std::string, NodeId> nodes_by_address_;
  std::map<std::string, PortKey> ports_by_address_;
  std::map<PortKey, End> cables_;
  std::map<std::string, std::vector<std::string>> uplinks_;
  std::map<std::string, std::vector<const End*>> downward_;
};

}  // namespace whystall
