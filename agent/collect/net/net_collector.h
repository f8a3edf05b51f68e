#pragma once

#include <memory>
#include <set>

#include "collect/collector.h"
#include "collect/net/packet_reader.h"
#include "collect/net/peer_reader.h"
#include "collect/net/traffic_reader.h"

namespace whystall {

// For another program that adds connections to follow.
struct ConnectionMaps {
  const bpf_map* connections = nullptr;
  const bpf_map* ports = nullptr;
};

// Runs bpf/net.bpf.c. Connections are followed only while there is a thread to watch.
class NetCollector final : public Collector {
 public:
  ~NetCollector() override;

  Result<> collect(Frame& frame) override;
  void collect_for_jobs(const WatchedProcesses& processes, Frame& frame) override;
  Result<> follow(const HookPlan& plan) override;
  Status status() const override { return {.complete = has_all_hooks_}; }

  bool is_following() const { return follow_hooks_.attached(); }
  ConnectionMaps connections() const;
  void note_added_connections() { peers_.search_again(); }

 private:
  friend StartedCollector start_net(CollectorSetup& setup);
  struct Programs;
  NetCollector(std::unique_ptr<Programs> programs, const CollectorSetup& setup,
               const KernelTypes& kernel);

  Result<> follow(bool wanted);
  Result<> read_peers(RemoteCounters& into);
  bool set_daemons(const std::map<DeviceId, Pid>& daemons);

  std::unique_ptr<Programs> programs_;
  const HostDirectories& directories_;
  const CollectorSet& others_;
  PacketReader packets_;
  NetAccounts accounts_;
  PeerReader peers_;
  TrafficReader traffic_;
  Hooks mishap_hooks_;
  Hooks connection_hooks_;
  Hooks burst_hooks_;
  Hooks stage_hooks_;
  Hooks datagram_hooks_;
  Hooks follow_hooks_;
  std::map<DeviceId, Pid> daemons_;
  bool has_connections_to_find_ = false;
  Result<> has_found_connections_;
  Result<> has_all_hooks_;
};

}  // namespace whystall
