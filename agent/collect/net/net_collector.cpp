#include "collect/net/net_collector.h"

#include <limits>

#include <fmt/format.h>

#include "base/text.h"
#include "collect/bpf/maps.h"
#include "collect/collector_set.h"
#include "collect/jobs/watched_processes.h"
#include "collect/sched/sched_collector.h"

#include "whystall/series.h"  // for the skeleton

#include "net.skel.h"

namespace whystall {
namespace {

// Turns off the programs that this kernel cannot have, and says what that costs.
Result<> choose_programs(net_bpf& bpf, const KernelTypes& kernel) {
  std::vector<std::string> limits;
  const bool sees_datagrams =
      kernel.has_tracepoint("sk_data_ready") && kernel.has_tracepoint("sock_recv_length");
  bpf_program__set_autoload(bpf.progs.note_datagram, sees_datagrams);
  bpf_program__set_autoload(bpf.progs.note_datagram_read, sees_datagrams);
  bpf_program__set_autoload(bpf.progs.note_datagram_freed, !sees_datagrams);
  if (!sees_datagrams) limits.emplace_back("UDP's protocol stage counts as its socket stage");

  bpf.rodata->drops_have_reasons = kernel.argument_count("kfree_skb") > 2;
  bpf.rodata->retransmits_have_errors = kernel.argument_count("tcp_retransmit_skb") > 2;
  // Later releases of Linux 5.15 have a dozen reasons, all for packets that arrive.
  const bool names_queues = kernel.enumerator("SKB_DROP_REASON_QDISC_DROP").has_value();
  bpf.rodata->finds_queue_drops = !names_queues;
  bpf_program__set_autoload(bpf.progs.note_cut_up, !names_queues);
  if (!names_queues) limits.emplace_back("most drops outside a queue have no reason");

  for (bpf_program* program : programs_of(bpf.obj)) {
    const std::string_view section = bpf_program__section_name(program);
    if (!bpf_program__autoload(program) || !section.starts_with("tp_btf/")) continue;
    if (kernel.has_tracepoint(last_component(section))) continue;
    bpf_program__set_autoload(program, false);
    limits.push_back(fmt::format("the tracepoint {} is missing", last_component(section)));
  }
  if (limits.empty()) return {};
  return fail(ErrorKind::unsupported, fmt::format("on this kernel {}", fmt::join(limits, ", and ")),
              "use a newer kernel");
}

}  // namespace

struct NetCollector::Programs {
  Skeleton<net_bpf> bpf;
  Iterator sockets;
};

StartedCollector start_net(CollectorSetup& setup) {
  const Result<KernelTypes>& kernel = setup.kernel();
  if (!kernel) return Failure(kernel.error());
  Result<> has_all_hooks;
  auto bpf = load_skeleton<net_bpf>([&](net_bpf& opened) {
    has_all_hooks = choose_programs(opened, *kernel);
    share_map(watched_threads(setup.others), opened.maps.threads);
  });
  if (!bpf) return Failure(bpf.error());
  auto sockets = Iterator::attach((*bpf)->progs.adopt_connections);
  if (!sockets) return Failure(sockets.error());
  std::unique_ptr<NetCollector> collector(new NetCollector(
      std::make_unique<NetCollector::Programs>(std::move(*bpf), std::move(*sockets)), setup,
      *kernel));
  collector->has_all_hooks_ = std::move(has_all_hooks);
  return collector->mishap_hooks_.set_attached(true)
      .and_then([&] { return collector->follow({}); })
      .map([&] { return std::move(collector); });
}

NetCollector::NetCollector(std::unique_ptr<Programs> programs, const CollectorSetup& setup,
                           const KernelTypes& kernel)
    : programs_(std::move(programs)),
      directories_(setup.settings.directories),
      others_(setup.others),
      packets_(*programs_->bpf, setup.namespaces, kernel),
      accounts_(programs_->bpf->bss->accounts, programs_->bpf->maps.clients),
      peers_(*programs_->bpf, setup.namespaces, accounts_),
      traffic_({programs_->bpf->maps.series, programs_->bpf->bss->series_heads}, setup.namespaces) {
  const auto& progs = programs_->bpf->progs;
  follow_hooks_ = Hooks({progs.follow_state});
  mishap_hooks_ = Hooks({progs.note_drop, progs.note_retransmit, progs.note_synack_retransmit});
  connection_hooks_ = Hooks({progs.note_queue, progs.note_tcp_segment, progs.note_copy});
  burst_hooks_ = Hooks({progs.note_cut_up, progs.note_transmit, progs.note_stack});
  stage_hooks_ =
      Hooks({progs.note_transmitted, progs.note_datagram, progs.note_netif_rx,
             progs.note_napi_gro_receive_entry, progs.note_napi_gro_frags_entry,
             progs.note_netif_receive_skb_entry, progs.note_netif_receive_skb_list_entry});
  datagram_hooks_ = Hooks({progs.note_datagram_read, progs.note_datagram_freed});
}

// A packet that was timed before a rest is still followed to its reader: over TCP to the end, and
// over UDP for one more tick. Otherwise the longest waits would be the ones to go missing.
Result<> NetCollector::follow(const HookPlan& plan) {
  auto& kernel = *programs_->bpf->bss;
  const bool times = !plan.resting[Detail::stages];
  const bool sees_bursts = !plan.resting[Detail::bursts];
  const bool sees_connections = !plan.resting[Detail::connections];
  const bool has_timed = stage_hooks_.attached();
  const bool resumes = (times && !has_timed) || (sees_bursts && !burst_hooks_.attached());
  if (!times) kernel.stage_weight = 0;
  if (!sees_bursts) kernel.stamps_valid_from_ns = std::numeric_limits<__u64>::max();
  kernel.connections_rest = sees_connections ? 0 : 1;
  return connection_hooks_.set_attached(sees_connections)
      .and_then([&] { return burst_hooks_.set_attached(sees_bursts); })
      .and_then([&] { return datagram_hooks_.set_attached(times || has_timed); })
      .and_then([&] { return stage_hooks_.set_attached(times); })
      .map([&] {
        traffic_.count_bytes(sees_bursts);
        if (resumes) kernel.stamps_valid_from_ns = static_cast<__u64>(monotonic_now());
        if (times) kernel.stage_weight = plan.stage_weight;
      });
}

NetCollector::~NetCollector() = default;

ConnectionMaps NetCollector::connections() const {
  return {programs_->bpf->maps.connections, programs_->bpf->maps.ports};
}

Result<> NetCollector::follow(bool wanted) {
  if (wanted == is_following()) return {};
  programs_->bpf->bss->following = wanted;
  // While the hooks are off no close is seen, and a socket's address can be reused.
  return follow_hooks_.set_attached(false)
      .and_then([&] { return peers_.forget_all(); })
      .and_then([&] { return follow_hooks_.set_attached(wanted); });
}

// Tells the programs whose connections to follow besides the jobs'. Returns whether that changed.
bool NetCollector::set_daemons(const std::map<DeviceId, Pid>& daemons) {
  if (daemons == daemons_) return false;
  const bpf_map* map = programs_->bpf->maps.daemons;
  for (const auto& [filesystem, pid] : daemons_) remove_entry(map, pid);
  for (const auto& [filesystem, pid] : daemons) add_zeroed_entry(map, pid);
  daemons_ = daemons;
  programs_->bpf->bss->has_daemons = !daemons.empty();
  return true;
}

Result<> NetCollector::collect(Frame& frame) {
  frame.node.lost_events += programs_->bpf->bss->lost_events;
  frame.node.remote.fuse_daemons = daemons_;
  auto* sched = others_.find<SchedCollector>();
  const bool has_new_jobs = sched != nullptr && sched->has_just_adopted();
  const bool has_new_daemons =
      set_daemons(sched ? sched->live_fuse_daemons(directories_) : std::map<DeviceId, Pid>());
  has_connections_to_find_ = has_new_jobs || has_new_daemons;
  return has_found_connections_
      .and_then([&] { return packets_.read(frame.time, frame.node.packets); })
      .and_then([&] { return traffic_.read(frame.node.bursts); })
      .and_then([&] { return follow(!frame.threads.empty()); })
      .and_then([&] { return is_following() ? read_peers(frame.node.remote) : Result<>(); });
}

Result<> NetCollector::read_peers(RemoteCounters& into) {
  if (connection_hooks_.attached()) return peers_.read(into);
  return run_once(programs_->bpf->progs.catch_up_connections).and_then([&] {
    return peers_.read(into);
  });
}

// A connection is followed only once its job is known, and that takes the processes' facts.
void NetCollector::collect_for_jobs(const WatchedProcesses& processes, Frame& frame) {
  accounts_.drop_inherited_flows(frame);
  if (!accounts_.update(frame, processes.claimants(), daemons_) && !has_connections_to_find_)
    return;
  has_found_connections_ = programs_->sockets.run().map([](const auto& /*output*/) {});
}

}  // namespace whystall
