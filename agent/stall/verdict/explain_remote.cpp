#include <fmt/format.h>

#include "base/maps.h"
#include "base/units.h"
#include "stall/verdict/explain.h"
#include "stall/verdict/sources.h"

namespace whystall {
namespace {

// This node's own drops are suspected first if there is more than one for so many losses.
constexpr std::uint64_t kLossesForEachLocalDrop = 2;

// A distance this many times the lowest that TCP remembers is more than variation on one route.
constexpr double kRouteChange = 2;

// A daemon that waits this many times as long as its mount's users also fetches what they do not
// wait for.
constexpr double kDaemonDoesMore = 1.5;
// With this share of requests overlapping, their times to the first byte are too short.
constexpr double kManyOverlap = 0.25;
// A queue in the host's namespace is a suspect if its mean wait is this share of all the queueing.
constexpr double kMuchOfTheQueue = 0.5;
// With this share of the loss, a full link may be what limits a job that seems short of CPU.
constexpr double kLinkMayLimit = 0.1;
constexpr std::size_t kAddressesListed = 3;

bool was_once_nearer(const PeerEvidence& evidence) {
  const double before = evidence.peer ? to_seconds(evidence.peer->lowest_rtt) : 0;
  return before > 0 && kRouteChange * before < evidence.distance;
}

// A container's packets cannot be followed through the queues of the host's virtual interfaces.
std::optional<std::string> doubt_of_host_queue(const RankContext& context,
                                               const PeerEvidence& evidence) {
  if (evidence.peer->endpoint.netns == kHostNetns || evidence.queued <= 0) return std::nullopt;
  for (const auto& [key, interface] : context.period.node.packets.interfaces) {
    const double waited = interface.stages[kQdiscStage].mean();
    if (key.netns != kHostNetns || waited < kMuchOfTheQueue * evidence.queued) continue;
    return fmt::format(
        "the queue may be this node's own: packets wait {0} on {1} (tc -s qdisc show dev {1})",
        format_seconds(waited), interface.name);
  }
  return std::nullopt;
}

class RemoteExplainer : public ExplainerBase {
 public:
  RemoteExplainer(const RankContext& context, const Blame& blame, Cause& cause)
      : ExplainerBase(context, blame, cause),
        peer_evidence_(evidence_behind(context, blame)),
        peer_(peer_evidence_.peer ? *peer_evidence_.peer : PeerCounters{}),
        name_(peer_evidence_.peer ? peer_.endpoint.name() : blame.subject),
        hosts_(peer_.endpoint.network == "*"
                   ? peer_.endpoint.address + " and the service's other addresses"
                   : peer_.endpoint.network.value_or(peer_.endpoint.address)),
        source_(blame.filesystem == 0
                    ? name_
                    : name_ + ", behind " + describe_source(context, 0, blame.filesystem) + ",") {}

  void slow_server() {
    say("{} is slow to answer: {} in the server for each request, and {} on the network", source_,
        format_seconds(peer_evidence_.server), format_seconds(peer_evidence_.rtt));
    if (const double sending = peer_.seconds(Awaited::pause) + peer_.seconds(Awaited::lull) +
                               peer_.seconds(Awaited::stream);
        blame_.filesystem == 0 && sending > peer_.seconds(Awaited::first_byte)) {
      say("most of the wait comes after its replies have begun: it sends them slowly");
    }
    say_round_trip();
    cause_.advice = {fmt::format(
        "show these times to whoever runs {}: its disks, its CPUs or its other clients hold it up",
        name_)};
    if (!peer_.endpoint.is_loopback())
      say("if that is a proxy or a load balancer, its time includes all that lies behind it");
  }

  void silent_server() {
    say("{} is not answering: one request has waited at least {}", source_,
        format_seconds(std::max(to_seconds(peer_.silence.value), to_seconds(kStuck))));
    if (peer_evidence_.probes && peer_evidence_.probes->answers.count() > 0) {
      say("its host answers probes in {}, so the network is up",
          format_seconds(peer_evidence_.probes->answers.mean()));
      cause_.advice = {
          fmt::format("check the server process on {}, and the storage behind it", name_)};
      return;
    }
    say("the host may be down or the path cut: {}", why_no_probes());
    cause_.advice = {fmt::format("check that {} is up, and can be reached from this node", name_)};
  }

  void loss() {
    say("packets to or from {} are being lost: {} of the wait is for missing segments", source_,
        format_percent(peer_evidence_.gap_share));
    say("{} in what it sent, and {} sent again by this node", format_count(peer_.gaps, "gap"),
        format_count(peer_.retransmits, "segment"));
    say_round_trip();
    if (const auto [why, packets] = commonest_local_drop();
        kLossesForEachLocalDrop * packets > peer_.gaps + peer_.retransmits) {
      say("this node itself dropped {} ({}), which may be those", format_count(packets, "packet"),
          why);
      cause_.advice = {
          "first rule out this node's own drops: check its firewall, socket memory and backlogs"};
      return;
    }
    cause_.advice = {
        fmt::format("find the link that drops packets on the way to {}: look for "
                    "errors and discards on its switch ports, cables and optics",
                    hosts_)};
  }

  void queueing() {
    say("the path to {} is full: it carries {} a second for this job", source_, rate());
    if (peer_evidence_.queued > peer_evidence_.distance) {
      say("packets queue for {} on the way; when it is empty the round trip takes {}",
          format_seconds(peer_evidence_.queued), format_seconds(peer_evidence_.distance));
    }
    say("{} of the wait is for data in transit", format_percent(peer_evidence_.transfer_share));
    say_round_trip();
    cause_.advice = {
        fmt::format("widen the slowest link to {}, move other traffic off it, or "
                    "fetch fewer bytes by compressing or caching",
                    hosts_)};
  }

  void distance() {
    say("{} is far away: each round trip takes {}, and the server {}", source_,
        format_seconds(peer_evidence_.distance), format_seconds(peer_evidence_.server));
    say_round_trip();
    say("a queue that never empties would look the same, so compare that with the path's length");
    cause_.advice = {"fetch more in each request, or keep a copy of the data nearer"};
  }

  void host_network() {
    const double sending = peer_.held_sending.mean();
    const double receiving = peer_.held_receiving.mean();
    if (sending < receiving) {
      say("packets from {} take {} to get through this node's network stack", source_,
          format_seconds(receiving));
      cause_.advice = {
          "give softirqs more CPU: spread the interface's queues over cores (ethtool -l, RPS), and "
          "check the firewall's rules"};
      return;
    }
    const std::string interface = fullest_queue();
    say("packets to {} wait {} in this node's own queue{}", source_, format_seconds(sending),
        interface.empty() ? "" : " on " + interface);
    say_round_trip();
    cause_.advice = {
        fmt::format("see what fills it with: tc -s qdisc show{}; raise its rate, or "
                    "move that traffic to another queue",
                    interface.empty() ? "" : " dev " + interface)};
  }

  void split_by_hop() {
    std::map<Hop, double> hops;
    for (const auto& [blame, seconds] : context_.rank.charges) {
      if (blame.reason == blame_.reason) hops[blame.hop] += seconds;
    }
    const auto part = [&](Hop hop) {
      return format_percent(share(value_in(hops, hop), total_of(hops)));
    };
    say("{} of that is in the server {}, {} on the network and {} on this node",
        part(Hop::endpoint), name_, part(Hop::network), part(Hop::ingest));
    say_round_trip();
  }

  void say_members() {
    const Service* service = context_.services.of(blame_.peer);
    if (!service || !peer_.endpoint.network) return;
    std::map<std::string, double> waited;
    for (const PeerId id : service->members) {
      const PeerCounters& member = context_.nearby.remote.peers.at(id);
      waited[member.endpoint.network.value_or(member.endpoint.address)] +=
          seconds_waited_for(member);
    }
    std::vector<std::string> longest;
    for (const auto& [hosts, seconds] : largest_first(waited)) {
      if (longest.size() == kAddressesListed) break;
      longest.push_back(
          fmt::format("{} ({})", hosts, format_percent(share(seconds, total_of(waited)))));
    }
    say("these addresses behave as one service; the job waits most for {}",
        fmt::join(longest, ", "));
  }

 private:
  std::string rate() const {
    return format_bytes(ratio(peer_.bytes_received + peer_.bytes_sent, context_.seconds()));
  }

  std::string why_no_probes() const {
    if (peer_evidence_.probes && !peer_evidence_.probes->obstacle.empty())
      return peer_evidence_.probes->obstacle;
    if (!peer_evidence_.probes || peer_evidence_.probes->sent == 0)
      return "there was no time to probe it";
    return fmt::format("{} of {} answered", peer_evidence_.probes->answers.count(),
                       format_count(peer_evidence_.probes->sent, "probe"));
  }

  void say_round_trip() {
    constexpr std::array<std::string_view, 4> kNouns{"", "handshake", "prompt ACK", "probe"};
    if (peer_evidence_.source != RttSource::guess) {
      say("the round trip takes {}, by {}", format_seconds(peer_evidence_.rtt),
          format_count(peer_evidence_.samples.count(),
                       kNouns[static_cast<std::size_t>(peer_evidence_.source)]));
    } else if (peer_evidence_.needs_probes) {
      say("the traffic alone cannot tell server from network, so the round trip is a guess: {}",
          why_no_probes());
    }
  }

  // Only drops that can harm a connection count. Most are routine, as of a duplicate or at a closed
  // port.
  std::pair<std::string, std::uint64_t> commonest_local_drop() const {
    constexpr std::array<std::string_view, 8> kHarmful{
        "netfilter", "qdisc", "backlog", "rcvbuff", "mem", "full_ring", "ofo_drop", "prune"};
    std::map<std::string, std::uint64_t> by_reason{{"", 0}};
    for (const auto& [key, packets] : context_.period.node.packets.drops) {
      const auto matches = [&reason = key.reason](std::string_view word) {
        return reason.find(word) != std::string::npos;
      };
      if (key.netns == peer_.endpoint.netns && std::ranges::any_of(kHarmful, matches))
        by_reason[key.reason] += packets;
    }
    return largest_first(by_reason)[0];
  }

  std::string fullest_queue() const {
    std::map<std::string, Nanos> waited;
    for (const auto& [key, interface] : context_.period.node.packets.interfaces) {
      const Nanos sum = interface.stages[kQdiscStage].sum;
      if (sum > 0 && (interface.is_hardware || key.netns == peer_.endpoint.netns))
        waited[interface.name] += sum;
    }
    return waited.empty() ? "" : largest_first(waited)[0].first;
  }

  PeerEvidence peer_evidence_;
  PeerCounters peer_;
  std::string name_;
  std::string hosts_;
  std::string source_;
};

}  // namespace

PeerEvidence evidence_behind(const RankContext& context, const Blame& blame) {
  const State state = is_checkpoint(blame.reason)             ? State::write
                      : blame.reason == Reason::slow_metadata ? State::metadata
                                                              : State::read;
  return evidence_on(blame.peer, {state, blame.filesystem}, context);
}

std::vector<std::string> remote_doubts(const RankContext& context, const Blame& blame) {
  std::vector<std::string> doubts;
  const double on_full_link =
      share(value_in(context.rank.lost_by_reason(), Reason::queueing), context.rank.lost());
  if (info(blame.reason).group == ReasonGroup::cpu && on_full_link >= kLinkMayLimit) {
    doubts.push_back(fmt::format(
        "a full link takes {} of the loss too, and may take up the time that more CPU would save",
        format_percent(on_full_link)));
  }
  if (auto doubt = doubt_of_parallel_mount(context, blame)) doubts.push_back(std::move(*doubt));
  if (blame.peer == 0 || info(blame.reason).explainer != Explainer::remote) return doubts;
  const PeerEvidence evidence = evidence_behind(context, blame);
  if (!evidence.peer) return doubts;

  if (const double overlap = daemon_overlap(context, blame.filesystem); overlap > kDaemonDoesMore) {
    doubts.push_back(fmt::format(
        "the mount's daemon waits for servers {:.1f} times as long as it is waited for: its "
        "readahead, or its work for others, may hide that it is slow itself",
        overlap));
  }
  if (blame.reason == Reason::queueing) {
    if (auto doubt = doubt_of_host_queue(context, evidence)) doubts.push_back(std::move(*doubt));
  }
  if (blame.reason != Reason::distance) return doubts;
  if (was_once_nearer(evidence)) {
    doubts.push_back(fmt::format("it used to take {}: the route has changed, or a queue stays full",
                                 format_seconds(to_seconds(evidence.peer->lowest_rtt))));
  }
  if (blame.filesystem == 0 && ratio(evidence.peer->overlapping.value_or(0),
                                     evidence.peer->first_byte.count()) >= kManyOverlap) {
    doubts.emplace_back(
        "requests overlap on its connections, as in HTTP/2, which hides a part of the server's "
        "time");
  }
  return doubts;
}

void explain_remote(const RankContext& context, const Blame& blame, Cause& cause) {
  call_method_for<Explainer::remote>(blame.reason, RemoteExplainer(context, blame, cause));
  RemoteExplainer(context, blame, cause).say_members();
}

void explain_silent_server(const RankContext& context, const Blame& blame, Cause& cause) {
  RemoteExplainer(context, blame, cause).silent_server();
}

void explain_split_by_hop(const RankContext& context, const Blame& blame, Cause& cause) {
  RemoteExplainer(context, blame, cause).split_by_hop();
}

}  // namespace whystall
