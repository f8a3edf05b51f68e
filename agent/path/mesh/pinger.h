#pragma once

#include <map>

#include "path/mesh/probe_log.h"
#include "path/probe/sockets.h"

namespace whystall {

// Sends probes all the way to neighbours: an echo to one that has a responder, and to any other a
// SYN, which its kernel refuses. An ICMP error would be no use, since kernels limit those.
class Pinger {
 public:
  // Holds the UDP ports of the settings' flows.
  static Result<Pinger> open(const TraceSettings& settings);

  // Returns the number by which the neighbour is known here.
  std::size_t add_neighbour(const IpAddress& address, bool has_responder);
  void send(std::size_t neighbour, std::size_t flow);
  void listen_until(Nanos time);

  ProbeLog& log_of(std::size_t neighbour) { return neighbours_[neighbour].log; }
  // The most that an answered echo has passed; nothing if none was answered.
  std::optional<int> routers_to(std::size_t neighbour) const {
    return neighbours_[neighbour].routers;
  }

 private:
  struct Neighbour {
    SocketAddress address;
    bool has_responder = false;
    std::uint32_t session = 0;
    ProbeLog log;
    std::optional<int> routers;
  };
  struct Knock {
    Descriptor socket;
    std::uint32_t sequence = 0;
    Nanos given_up_at = 0;
  };
  using Flow = std::pair<std::size_t, std::size_t>;  // with its neighbour first

  void knock(Flow flow);
  void read_echoes(const Descriptor& socket);
  void finish_knock(Flow flow);

  TraceSettings settings_;
  std::vector<Descriptor> echo_sockets_;
  std::vector<std::uint8_t> packet_;
  std::vector<Neighbour> neighbours_;
  std::map<Flow, Knock> knocks_;
};

}  // namespace whystall
