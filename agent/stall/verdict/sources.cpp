#include "stall/verdict/sources.h"

#include "base/maps.h"
#include "stall/accounting/socket_waits.h"

namespace whystall {
namespace {

State waiter_of(const std::string& operation) {
  if (operation == "READ" || operation == "READ_PLUS") return State::read;
  return operation == "WRITE" || operation == "COMMIT" ? State::write : State::metadata;
}

// The round trips of the NFS calls that such a wait is for. A call's time in the client's backlog
// is left out: that is a wait for other calls, so it is shared out as they are.
Histogram nfs_round_trips(PeerId peer, const Activity& activity, const RemoteCounters& counters) {
  const State waiter = activity.state == State::fault ? State::read : activity.state;
  Histogram matching;
  Histogram all;
  for (const auto& [key, calls] : counters.rpc) {
    if (key.filesystem != activity.filesystem || key.peer != peer) continue;
    all += calls.round_trip;
    if (waiter_of(key.operation) == waiter) matching += calls.round_trip;
  }
  // No call may match: a read can wait for attributes, and a rename is a write with no WRITE call.
  return matching.count() > 0 ? matching : all;
}

WaitSource describe(const RankContext& context, const Service& service, double part,
                    bool wait_is_stuck) {
  const bool heard = std::ranges::any_of(service.members, [&](PeerId id) {
    const PeerCounters* now = find_in(context.period.node.remote.peers, id);
    return now && now->was_heard();
  });
  const bool owes_long = service.counters.silence.value >= kStuck;
  const WaitSource source{service.lead, part, !heard && (wait_is_stuck || owes_long),
                          heard && wait_is_stuck && owes_long};
  if ((source.silent || source.hangs) && loss_explains_silence(service))
    return {.peer = service.lead, .share = part, .recovers = true};
  return source;
}

std::map<PeerId, double> scaled(std::map<PeerId, double> shares, double factor) {
  for (auto& [id, part] : shares) part *= factor;
  return shares;
}

std::map<PeerId, double> nfs_servers(const RankContext& context, const Activity& activity) {
  std::map<PeerId, double> waited;
  Nanos in_calls = 0;
  for (const auto& [key, calls] : context.nearby.remote.rpc) {
    if (key.filesystem != activity.filesystem) continue;
    in_calls += calls.total.sum;
    if (waited.contains(key.peer)) continue;
    waited[key.peer] = to_seconds(nfs_round_trips(key.peer, activity, context.nearby.remote).sum);
  }
  // Several threads can wait for one call, so a call explains this many times its length. Waiting
  // beyond that is the client's own, or is for data servers that are not seen.
  constexpr double kWaitersForEachCall = 2;
  const double for_mount = seconds_on(activity.filesystem, context.nearby);
  const double through = for_mount > 0 && !activity.stuck
                             ? share(kWaitersForEachCall * to_seconds(in_calls), for_mount)
                             : 1;
  return scaled(shares_of_peers(waited, {}), through);
}

std::map<PeerId, double> peers_of_daemon(const RankContext& context, Pid daemon,
                                         DeviceId filesystem) {
  const RemoteCounters& remote = context.nearby.remote;
  const auto waited = remote.seconds_waited_by(daemon);
  std::map<PeerId, double> shares = shares_of_peers(waited, remote);
  double for_peers = 0;
  for (const auto& [id, part] : shares) for_peers += waited.at(id);

  // If no wait on the mount has ended, it hangs. The peers then take all of it if the daemon waits
  // for them, and otherwise none.
  const double for_mount = seconds_on(filesystem, context.nearby);
  return scaled(std::move(shares), share(for_peers, for_mount > 0 ? for_mount : for_peers));
}

}  // namespace

std::vector<WaitSource> sources_of(const RankContext& context, const Activity& activity) {
  std::map<PeerId, double> shares;
  if (activity.state == State::socket) {
    if (activity.peer != 0) shares[activity.peer] = 1;
  } else if (activity.disk == 0 && activity.filesystem != 0) {
    const Pid* daemon = find_in(context.nearby.remote.fuse_daemons, activity.filesystem);
    const Mount* mount = find_in(context.period.mounts, activity.filesystem);
    shares = daemon && mount && mount->is_fuse()
                 ? peers_of_daemon(context, *daemon, activity.filesystem)
                 : nfs_servers(context, activity);
  }
  std::map<PeerId, double> by_lead;
  for (const auto& [id, part] : shares) {
    const Service* service = context.services.of(id);
    if (part > 0 && service && !service->is_the_rest()) by_lead[service->lead] += part;
  }
  std::vector<WaitSource> sources;
  sources.reserve(by_lead.size());
  for (const auto& [id, part] : by_lead)
    sources.push_back(describe(context, *context.services.of(id), part, activity.stuck));
  return sources;
}

PeerEvidence evidence_on(PeerId peer, const Activity& activity, const RankContext& context) {
  const Service* service = context.services.of(peer);
  if (!service) return {};
  return weigh_peer(*service, nfs_round_trips(peer, activity, context.nearby.remote).mean());
}

double daemon_overlap(const RankContext& context, DeviceId filesystem) {
  const Pid* daemon = find_in(context.nearby.remote.fuse_daemons, filesystem);
  if (!daemon) return 0;
  return ratio(total_of(context.nearby.remote.seconds_waited_by(*daemon)),
               seconds_on(filesystem, context.nearby));
}

}  // namespace whystall
