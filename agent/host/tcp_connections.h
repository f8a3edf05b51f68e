// The kernel's own figures for TCP connections that no thread of a job uses, as ss shows them.
#pragma once

#include <map>
#include <string>

#include "frame/parallel.h"

namespace whystall {

class TcpConnections {
 public:
  // For each address that this namespace is connected to at the port, the change since the last
  // call. A connection counts from the first call that sees it.
  std::map<std::string, TcpSegments> read(std::uint16_t port);

 private:
  std::map<std::uint64_t, TcpSegments> totals_;  // by the socket's cookie
};

}  // namespace whystall
