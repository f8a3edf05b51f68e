#include "cluster/rules/topology.h"

#include <deque>

#include "base/address.h"
#include "base/maps.h"
#include "base/text.h"

namespace whystall {
namespace {

using EndKind = Topology::End::Kind;

// If two values share a key, as nodes share docker0's address, the key gets an empty value and
// names neither.
template <typename Value>
void add_if_unique(std::map<std::string, Value>& map, const std::string& key, const Value& value) {
  if (key.empty()) return;
  const auto [entry, is_new] = map.try_emplace(key, value);
  if (!is_new && entry->second != value) entry->second = {};
}

template <typename Value>
const Value* unique_in(const std::map<std::string, Value>& map, const std::string& key) {
  const Value* found = find_in(map, key);
  return found && *found != Value{} ? found : nullptr;
}

}  // namespace

Topology::Topology(const ClusterFacts& facts) : facts_(facts) {
  for (const auto& [id, node] : facts.nodes) {
    for (const std::string& address : node.addresses) add_if_unique(nodes_by_address_, address, id);
  }
  for (const auto& [key, port] : facts.ports) {
    for (const std::string& address : port.addresses) {
      const auto parsed = IpAddress::parse(address);
      // Ports with no address of their own borrow the switch's, which then names the switch and no
      // port.
      const PortKey* other = parsed ? find_in(ports_by_address_, parsed->text()) : nullptr;
      if (other && other->device == key.device) {
        ports_by_address_[parsed->text()].interface.clear();
      } else if (parsed) {
        add_if_unique(ports_by_address_, parsed->text(), key);
      }
    }
  }
  read_neighbours();
  find_uplinks();
}

void Topology::read_neighbours() {
  std::map<std::string, std::string> switches;
  std::map<std::string, NodeId> hosts;
  // The whole name decides where the short one is shared, as by leaf1.east and leaf1.west.
  const auto add_names = [](auto& names, const std::string& name, const std::string& value) {
    add_if_unique(names, name, value);
    add_if_unique(names, short_host_name(name), value);
  };
  const auto named = [](const auto& names, const std::string& name) {
    const std::string* whole = unique_in(names, name);
    return whole ? whole : unique_in(names, short_host_name(name));
  };
  for (const auto& [key, port] : facts_.ports) add_names(switches, key.device, key.device);
  for (const auto& [id, node] : facts_.nodes) add_names(hosts, node.hostname, id);
  // SONiC announces a port by its alias, even if another of its ports has that name.
  std::map<std::string, std::map<std::string, std::string>> ports_by_alias;  // of each switch
  for (const auto& [key, port] : facts_.ports) {
    for (const std::string& alias : port.aliases)
      add_if_unique(ports_by_alias[key.device], alias, key.interface);
  }

  for (const auto& [key, port] : facts_.ports) {
    for (const LldpNeighbour& neighbour : port.neighbours) {
      const NodeId* node = node_with(lower_case(neighbour.port));
      if (!node) node = named(hosts, neighbour.name);
      if (!node) node = node_with(lower_case(neighbour.chassis));
      if (const std::string* device = named(switches, neighbour.name)) {
        const std::string* aliased = unique_in(ports_by_alias[*device], neighbour.port);
        cables_[key] = {{*device, aliased ? *aliased : neighbour.port}, EndKind::watched_switch};
      } else if (node) {
        cables_[key] = {{*node, neighbour.port}, EndKind::node};
      } else {
        cables_.try_emplace(key, End{{neighbour.name.empty() ? neighbour.chassis : neighbour.name,
                                      neighbour.port}});
      }
    }
  }
  for (const auto& [key, end] : cables_) {
    if (end.kind == EndKind::watched_switch && facts_.ports.contains(end.port))
      cables_.try_emplace(end.port, End{key, end.kind});
  }
}

// Tiers count up from the leaves, which are the switches that have nodes on them. Beyond the second
// tier, a switch with an unknown device on it may be a leaf for storage, so it is not taken for a
// higher tier.
void Topology::find_uplinks() {
  std::map<std::string, std::vector<std::pair<std::string, const End*>>> links;
  std::map<EndKind, std::set<std::string>> having;
  for (const auto& [key, end] : cables_) {
    links[key.device].emplace_back(key.interface, &end);
    having[end.kind].insert(key.device);
  }
  const std::set<std::string>& leaves =
      having[having[EndKind::node].empty() ? EndKind::stranger : EndKind::node];
  std::map<std::string, int> tiers;
  for (const std::string& leaf : leaves) tiers[leaf] = 1;
  for (std::deque queue(leaves.begin(), leaves.end()); !queue.empty(); queue.pop_front()) {
    const std::string& device = queue.front();
    const int tier = tiers[device];
    for (const auto& [interface, end] : links[device]) {
      const std::string& other = end->port.device;
      if (end->kind == EndKind::node) downward_[device].push_back(end);
      if (end->kind != EndKind::watched_switch) continue;
      if (!tiers.contains(other) && (tier == 1 || !having[EndKind::stranger].contains(other))) {
        tiers[other] = tier + 1;
        queue.push_back(other);
      }
      const int* their_tier = find_in(tiers, other);
      if (their_tier && *their_tier > tier) uplinks_[device].push_back(interface);
      if (their_tier && *their_tier < tier) downward_[device].push_back(end);
    }
  }
}

const Topology::End* Topology::far_end(const PortKey& port) const { return find_in(cables_, port); }

const PortKey* Topology::port_with(const std::string& address) const {
  return unique_in(ports_by_address_, address);
}

const NodeId* Topology::node_with(const std::string& address) const {
  return unique_in(nodes_by_address_, address);
}

std::string Topology::describe(const End& end) const {
  return end.kind == EndKind::node
             ? PortKey{facts_.name_of(end.port.device), end.port.interface}.name()
             : end.port.name();
}

std::string Topology::describe_hop(const std::string& address) const {
  if (const PortKey* port = port_with(address)) return port->device + " (" + address + ")";
  const NodeId* node = node_with(address);
  return facts_.name_of(node ? *node : address);
}

std::optional<PortKey> Topology::as_uplink(const PortKey& port) const {
  const auto is_uplink = [&](const PortKey& key) {
    const auto* interfaces = find_in(uplinks_, key.device);
    return interfaces && std::ranges::count(*interfaces, key.interface) > 0;
  };
  if (is_uplink(port)) return port;
  const End* far = far_end(port);
  if (far && is_uplink(far->port)) return far->port;
  return std::nullopt;
}

NodeIds Topology::nodes_behind(const PortKey& port) const {
  if (const End* far = far_end(port); far && far->kind == EndKind::node) return {far->port.device};
  NodeIds nodes;
  std::set<std::string> visited;
  if (const auto lower = as_uplink(port)) add_nodes_under(lower->device, visited, nodes);
  return nodes;
}

void Topology::add_nodes_under(const std::string& device, std::set<std::string>& visited,
                               NodeIds& nodes) const {
  const auto* ends = find_in(downward_, device);
  if (!ends || !visited.insert(device).second) return;
  for (const End* end : *ends) {
    if (end->kind == EndKind::node) {
      nodes.insert(end->port.device);
    } else {
      add_nodes_under(end->port.device, visited, nodes);
    }
  }
}

}  // namespace whystall
