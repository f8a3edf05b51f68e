#pragma once

#include <tuple>

#include "collect/bpf/idle_entries.h"
#include "collect/bpf/kernel_types.h"
#include "frame/packets.h"
#include "host/namespaces.h"

struct net_bpf;

namespace whystall {

// Reads the stages, drops and retransmits of bpf/net.bpf.c, and keeps its sampling in step with the
// packet rate.
class PacketReader {
 public:
  PacketReader(net_bpf& bpf, const NetworkNamespaces& namespaces, const KernelTypes& kernel);

  Result<> read(Nanos now, PacketCounters& into);

 private:
  Result<> read_interfaces(Nanos now, PacketCounters& into);
  Result<> read_drops(Nanos now, PacketCounters& into);
  Result<> read_retransmits(Nanos now, PacketCounters& into);
  void adjust_sampling(Nanos now);

  // The maps have a fixed size, and containers' interfaces and namespaces come and go.
  static constexpr Nanos kIdleLimit = 30 * kSecond;

  net_bpf& bpf_;
  const NetworkNamespaces& namespaces_;
  std::map<std::uint32_t, std::string> drop_reasons_;
  IdleEntries<InterfaceKey> idle_interfaces_{kIdleLimit};
  IdleEntries<std::tuple<Netns, std::uint32_t, std::string>> idle_drops_{kIdleLimit};
  IdleEntries<Netns> idle_retransmits_{kIdleLimit};
  Nanos adjusted_at_ = monotonic_now();
  std::uint64_t packets_before_ = 0;
};

}  // namespace whystall
