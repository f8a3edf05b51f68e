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

class RemoteExplainer : public ExplainerBase {
 public:
  RemoteExplainer(const RankContext& context, const Blame& blame, Cause& cause)
      : ExplainerBase(context, blame, cause),
        peer_evidence_(evidence_behind(context, blame)),
        peer_(peer_evidence_.peer ? *peer_evidence_.peer : PeerCounters{}),
        name_(context.peer_name(blame.peer)),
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
                    peer_.endpoint.address)};
  }

  void queueing() {
    say("the path to {} is full: it carries {} a second for this node", source_, rate());
    if (peer_evidence_.queued > peer_evidence_.distance) {
      say("packets queue for {} on the way; when it is empty the round trip takes {}",
          format_seconds(peer_evidence_.queued), format_seconds(peer_evidence_.distance));
    }
    say("{} of the wait is for data in transit", format_percent(peer_evidence_.transfer_share));
    say_round_trip();
    cause_.advice = {
        fmt::format("widen the slowest link to {}, move other traffic off it, or "
                    "fetch fewer bytes by compressing or caching",
                    peer_.endpoint.address)};
  }

  void distance() {
    say("{} is far away: each round trip takes {}, and the server {}", source_,
        format_seconds(peer_evidence_.distance), format_seconds(peer_evidence_.server));
    if (const double before = to_seconds(peer_.lowest_rtt);
        before > 0 && kRouteChange * before < peer_evidence_.distance) {
      say("it used to take {}: the route may have changed", format_seconds(before));
    }
    say_round_trip();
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

 private:
  std::string rate() const {
    return format_bytes(ratio(peer_.bytes_received + peer_.bytes_sent, context_.period.seconds));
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
  std::string source_;
};

}  // namespace

PeerEvidence evidence_behind(const RankContext& context, const Blame& blame) {
  const State state = is_checkpoint(blame.reason)             ? State::write
                      : blame.reason == Reason::slow_metadata ? State::metadata
                                                              : State::read;
  return evidence_on(blame.peer, {state, blame.filesystem}, context.nearby.remote);
}

void explain_remote(const RankContext& context, const Blame& blame, Cause& cause) {
  call_method_for<Explainer::remote>(blame.reason, RemoteExplainer(context, blame, cause));
}

void explain_silent_server(const RankContext& context, const Blame& blame, Cause& cause) {
  RemoteExplainer(context, blame, cause).silent_server();
}

void explain_split_by_hop(const RankContext& context, const Blame& blame, Cause& cause) {
  RemoteExplainer(context, blame, cause).split_by_hop();
}

}  // namespace whystall
