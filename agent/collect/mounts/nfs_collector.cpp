#include "collect/mounts/nfs_collector.h"

#include "collect/bpf/maps.h"
#include "collect/collector_set.h"
#include "collect/net/endpoints.h"
#include "collect/net/net_collector.h"
#include "whystall/mounts.h"

#include "base/text.h"
#include "nfs.skel.h"

namespace whystall {

struct NfsCollector::Programs {
  Skeleton<nfs_bpf> bpf;
};

StartedCollector start_nfs(CollectorSetup& setup) {
  const auto* net = setup.others.find<NetCollector>();
  const ConnectionMaps shared = net ? net->connections() : ConnectionMaps{};
  auto bpf = load_skeleton<nfs_bpf>([&](nfs_bpf& opened) {
    share_map(shared.connections, opened.maps.connections);
    share_map(shared.ports, opened.maps.ports);
  });
  if (!bpf) return Failure(bpf.error());
  std::unique_ptr<NfsCollector> collector(
      new NfsCollector(std::make_unique<NfsCollector::Programs>(std::move(*bpf)), setup));
  return collector->hooks_.set_attached(true).map([&] { return std::move(collector); });
}

NfsCollector::NfsCollector(std::unique_ptr<Programs> programs, const CollectorSetup& setup)
    : programs_(std::move(programs)),
      namespaces_(setup.namespaces),
      others_(setup.others),
      hooks_(programs_of(programs_->bpf->obj)) {}

NfsCollector::~NfsCollector() = default;

Result<> NfsCollector::collect(Frame& frame) {
  nfs_bpf& bpf = *programs_->bpf;
  auto* net = others_.find<NetCollector>();
  if (net != nullptr && std::exchange(bpf.bss->entries_added, 0) != 0)
    net->note_added_connections();
  bpf.bss->following = net != nullptr && net->is_following();
  frame.node.lost_events += bpf.bss->lost_events;
  return prune_map<ws_rpc_key, ws_rpc_stats>(bpf.maps.calls, [&](const ws_rpc_key& raw_key,
                                                                 const ws_rpc_stats& raw) {
    if (raw.peer == 0) return true;  // the kernel is still filling it in
    const RpcKey key{raw_key.filesystem, raw.peer, name_in(raw_key.operation)};
    RpcCounters calls{to_endpoint(raw_key.server, namespaces_), Histogram::from_kernel(raw.backlog),
                      Histogram::from_kernel(raw.round_trip), Histogram::from_kernel(raw.total)};
    if (idle_.has_expired(key, calls.total.count(), frame.time)) return false;
    frame.node.remote.rpc[key] = std::move(calls);
    return true;
  });
}

}  // namespace whystall
