#include "stall/verdict/services.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/maps.h"
#include "frame/arithmetic.h"
#include "frame/networks.h"

namespace whystall {
namespace {

// Fewer addresses than this can each be judged and probed by themselves.
constexpr std::size_t kFewestMembers = 3;

// A site is a /16, or an IPv6 /48. A few of them on one port are taken for different services, and
// more for one service that is spread wide, as a cloud's object store is.
constexpr int kSiteHostBits = 16;
constexpr int kIpv6SiteHostBits = 80;
constexpr std::size_t kMostSeparateSites = 3;

// A peer stands alone if it has this share of the waiting, and each of its requests waits so many
// times as long as those of the others.
constexpr double kShareToStandAlone = 0.3;
constexpr double kSlowerThanOthers = 4;

// Peers with this many replies are sorted by a trait, and parted where it jumps by the factor.
constexpr std::uint64_t kRepliesToCompare = 4;
constexpr double kJumpInFirstByte = 3;
constexpr double kJumpInReplySize = 16;
// Below these, differences mean nothing.
constexpr double kQuickFirstByte = 0.002;
constexpr double kSmallReply = 512;

struct Candidate {
  PeerId id = 0;
  const PeerCounters* counters = nullptr;
  Network network;
  double waited = 0;
  std::uint64_t replies = 0;
};
using Candidates = std::vector<Candidate>;

Candidate candidate_for(PeerId id, const PeerCounters& peer) {
  return {id, &peer, Network::of(peer.endpoint).value_or(Network{}), seconds_waited_for(peer),
          peer.first_byte.count()};
}

// The peers in use that could be of one service with this one. Mounts' servers are never grouped.
Candidates kin_of(const PeerCounters& peer, const RemoteCounters& remote) {
  Candidates kin;
  if (peer.client.value_or(0) == 0 || peer.endpoint.address.empty()) return kin;
  for (const auto& [id, other] : remote.peers) {
    if (other.client == peer.client && other.endpoint.port == peer.endpoint.port &&
        other.endpoint.netns == peer.endpoint.netns &&
        other.endpoint.is_loopback() == peer.endpoint.is_loopback() &&
        (seconds_waited_for(other) > 0 || other.silence.value > 0)) {
      kin.push_back(candidate_for(id, other));
    }
  }
  return kin;
}

std::vector<Candidates> split_by_site(const Candidates& all) {
  std::vector<Candidates> sites;
  for (const Candidate& one : all) {
    const int most = one.network.member.is_ipv6() ? kIpv6SiteHostBits : kSiteHostBits;
    const auto site = std::ranges::find_if(sites, [&](const Candidates& known) {
      return known[0].network.with(one.network).host_bits <= most;
    });
    (site != sites.end() ? *site : sites.emplace_back()).push_back(one);
    if (sites.size() > kMostSeparateSites) return {all};
  }
  return sites;
}

std::vector<Candidates> split_off_bad_ones(const Candidates& all) {
  double waited = 0;
  double requests = 0;
  const auto requests_to = [](const Candidate& one) {
    return static_cast<double>(std::max<std::uint64_t>(one.replies, 1));
  };
  for (const Candidate& one : all) {
    waited += one.waited;
    requests += requests_to(one);
  }
  std::vector<Candidates> parts(1);
  for (const Candidate& one : all) {
    const double of_others = ratio(waited - one.waited, requests - requests_to(one));
    const bool is_bad = one.waited >= kShareToStandAlone * waited &&
                        one.waited / requests_to(one) >= kSlowerThanOthers * of_others;
    (is_bad ? parts.emplace_back() : parts[0]).push_back(one);
  }
  return parts;
}

// Those with too few replies to compare join the part that is nearest, and those with none the
// slowest or largest.
template <typename Trait>
std::vector<Candidates> split_at_jumps(const Candidates& all, double jump, Trait trait_of) {
  std::vector<double> traits;
  for (const Candidate& one : all) {
    if (one.replies >= kRepliesToCompare) traits.push_back(trait_of(*one.counters));
  }
  std::ranges::sort(traits);
  std::vector<double> borders;
  for (std::size_t i = 1; i < traits.size(); ++i) {
    if (traits[i] >= jump * traits[i - 1]) borders.push_back(std::sqrt(traits[i] * traits[i - 1]));
  }
  std::vector<Candidates> parts(borders.size() + 1);
  for (const Candidate& one : all) {
    const auto above = one.replies > 0 ? std::ranges::lower_bound(borders, trait_of(*one.counters))
                                       : borders.end();
    parts[static_cast<std::size_t>(above - borders.begin())].push_back(one);
  }
  return parts;
}

// The median, since a lost packet makes any one reply late.
std::vector<Candidates> split_by_speed(const Candidates& all) {
  return split_at_jumps(all, kJumpInFirstByte, [](const PeerCounters& peer) {
    return std::max(peer.first_byte.quantile(0.5), kQuickFirstByte);
  });
}

std::vector<Candidates> split_by_size(const Candidates& all) {
  return split_at_jumps(all, kJumpInReplySize, [](const PeerCounters& peer) {
    return std::max(ratio(peer.bytes_received, peer.first_byte.count()), kSmallReply);
  });
}

std::vector<Candidates> split_if_few(const Candidates& all) {
  const auto is_pool = [](const Candidate& one) { return one.network.host_bits > 0; };
  if (all.size() >= kFewestMembers || std::ranges::any_of(all, is_pool)) return {all};
  std::vector<Candidates> parts;
  for (const Candidate& one : all) parts.push_back({one});
  return parts;
}

std::vector<Candidates> split_into_services(Candidates all) {
  std::vector<Candidates> parts{std::move(all)};
  for (const auto split :
       {split_by_site, split_off_bad_ones, split_by_speed, split_by_size, split_if_few}) {
    std::vector<Candidates> finer;
    for (const Candidates& part : parts) {
      for (Candidates& one : split(part)) {
        if (!one.empty()) finer.push_back(std::move(one));
      }
    }
    parts = std::move(finer);
  }
  return parts;
}

Service add_up(const Candidates& members, const RemoteCounters& remote) {
  // The one that has been probed stays the lead, so that its probes go on.
  const Candidate& lead = *std::ranges::max_element(members, {}, [&](const Candidate& one) {
    const ProbeCounters* probes = find_in(remote.probes, one.id);
    return std::pair(probes ? probes->answers.count() : 0, one.replies);
  });
  Service service{.lead = lead.id};
  Network network = lead.network;
  std::array<Nanos, kAwaitedKinds> unfinished{};
  Nanos lowest_rtt = 0;
  for (const Candidate& one : members) {
    const PeerCounters& peer = *one.counters;
    service.members.push_back(one.id);
    fields::add(service.counters, peer);
    if (const ProbeCounters* probes = find_in(remote.probes, one.id))
      fields::add(service.probes ? *service.probes : service.probes.emplace(), *probes);
    network = network.with(one.network);
    if (peer.unfinished) fields::add(unfinished, *peer.unfinished);
    if (peer.lowest_rtt > 0 && (lowest_rtt == 0 || peer.lowest_rtt < lowest_rtt))
      lowest_rtt = peer.lowest_rtt;
  }
  service.counters.endpoint = lead.counters->endpoint;
  if (network.host_bits > 0) service.counters.endpoint.network = network.text();
  service.counters.unfinished = unfinished;
  service.counters.lowest_rtt = lowest_rtt;
  return service;
}

}  // namespace

double seconds_waited_for(const PeerCounters& peer) {
  const auto sum = [](const auto& waits) {
    return std::accumulate(waits.begin(), waits.end(), 0.0,
                           [](double total, Nanos one) { return total + to_seconds(one); });
  };
  return sum(peer.waited) + (peer.unfinished ? sum(*peer.unfinished) : 0);
}

const Service* Services::of(PeerId peer) const {
  if (const auto* known = find_in(known_, peer)) return known->get();
  const PeerCounters* counters = find_in(counters_.peers, peer);
  if (!counters) return nullptr;
  for (const Candidates& members : split_into_services(kin_of(*counters, counters_))) {
    if (known_.contains(members[0].id)) continue;
    const auto service = std::make_shared<const Service>(add_up(members, counters_));
    for (const PeerId member : service->members) known_[member] = service;
  }
  auto& service = known_[peer];
  if (!service)
    service = std::make_shared<const Service>(add_up({candidate_for(peer, *counters)}, counters_));
  return service.get();
}

}  // namespace whystall
