#pragma once

#include <memory>
#include <set>

#include "collect/net/packet_reader.h"
#include "collect/net/peer_reader.h"
#include "collect/net/traffic_reader.h"
#include "frame/frame.h"

namespace whystall {

// For another program that adds connections to follow.
struct ConnectionMaps {
  const bpf_map* connections = nullptr;
  const bpf_map* ports = nullptr;
};

// Runs bpf/net.bpf.c. Connections are followed only while there is a thread to watch.
class NetCollector {
 public:
  // `threads` is the scheduler's map of watched threads, or null.
  static Result<std::unique_ptr<NetCollector>> start(const KernelTypes& kernel,
                                                     const NetworkNamespaces& namespaces,
                                                     const bpf_map* threads);
  ~NetCollector();

  // Call it once the frame has its threads. The daemons' connections are followed from now on.
  Result<> collect(const std::map<DeviceId, Pid>& fuse_daemons, bool has_new_jobs, Frame& frame);

  bool is_following() const { return follow_hooks_.attached(); }
  ConnectionMaps connections() const;

  // What this kernel lacks the tracepoints for; empty if nothing.
  const std::string& limit() const { return limit_; }

 private:
  struct Programs;
  NetCollector(std::unique_ptr<Programs> programs, const NetworkNamespaces& namespaces,
               const KernelTypes& kernel);

  Result<> follow(bool wanted);
  bool set_daemons(const std::map<DeviceId, Pid>& daemons);

  std::unique_ptr<Programs> programs_;
  PacketReader packets_;
  PeerReader peers_;
  TrafficReader traffic_;
  Hooks packet_hooks_;
  Hooks follow_hooks_;
  std::map<DeviceId, Pid> daemons_;
  std::string limit_;
};

}  // namespace whystall
