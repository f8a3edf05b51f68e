// The sockets of one trace. With root, answers are read from raw sockets. Without, the kernel
// hands over the errors for our UDP sockets, but with only the payload of what a router quoted.
#pragma once

#include <map>

#include "base/descriptor.h"
#include "base/result.h"
#include "path/probe/packets.h"

namespace whystall {

class Channel {
 public:
  // In the calling thread's network namespace.
  static Result<Channel> open(const TraceSettings& settings, const IpAddress& target);

  const ProbeShape& shape() const { return shape_; }
  std::vector<FlowId> flows() const;

  // Returns the time on the wall clock at which the kernel queued it.
  Result<Nanos> send(FlowId flow, int ttl, const Probe& probe);

  // Waits until there are answers or the time has come.
  std::vector<Reply> receive(Nanos until);

 private:
  Result<> open_raw_sockets(const TraceSettings& settings);
  Result<> open_flows(const TraceSettings& settings);
  void read_raw(const Descriptor& socket);

  // Returns the latest stamp of a probe's departure.
  Nanos read_error_queue(const Descriptor& socket, FlowId flow);

  ProbeShape shape_;
  std::map<FlowId, Descriptor> flows_;  // unless the probes are UDP, these only hold the ports
  Descriptor icmp_;
  Descriptor tcp_;
  std::vector<Reply> replies_;
  bool has_sent_ = false;
};

}  // namespace whystall
