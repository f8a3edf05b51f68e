// RDMA ports, as sysfs shows them.
#pragma once

#include <string>
#include <vector>

#include "frame/rdma.h"
#include "host/directories.h"

namespace whystall {

// "400 Gb/sec (4X NDR)" in bytes a second; 0 if it is no rate.
std::uint64_t parse_line_rate(std::string_view text);

// How many commands mlx5 sends to its firmware for such a query. EFA has no link layer, and answers
// from memory.
int commands_to_query_port(std::string_view link_layer);

class RdmaTree {
 public:
  // Nothing under a device whose name matches an excluded pattern is ever opened.
  RdmaTree(const HostDirectories& directories, std::vector<std::string> excluded)
      : root_(directories.sys + "/class/infiniband"), excluded_(std::move(excluded)) {}

  // These ask nothing of a card's firmware.
  std::vector<std::string> devices() const;
  std::vector<RdmaPortKey> ports() const;
  std::string directory_of(const RdmaPortKey& port) const;
  std::string link_layer_of(const RdmaPortKey& port) const;
  std::string interface_of(const RdmaPortKey& port) const;  // empty if it has none

  // Each of these has the driver query the whole port.
  std::string state_of(const RdmaPortKey& port) const;  // empty if that fails
  std::uint64_t line_rate_of(const RdmaPortKey& port) const;

 private:
  std::string root_;
  std::vector<std::string> excluded_;
};

}  // namespace whystall
