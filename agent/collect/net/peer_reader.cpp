#include "collect/net/peer_reader.h"

#include <numeric>
#include <set>

#include "collect/bpf/maps.h"
#include "collect/net/endpoints.h"

#include "whystall/series.h"  // for the skeleton

#include "net.skel.h"

namespace whystall {
namespace {

static_assert(kAwaitedKinds == WS_AWAIT_COUNT && static_cast<int>(Awaited::gap) == WS_AWAIT_GAP &&
              static_cast<int>(Awaited::pause) == WS_AWAIT_PAUSE);

// TCP reports hours until it has a sample.
constexpr __u64 kLongestRtt = 60 * kSecond;

// In a table this full, a peer that is connected but idle gives up its place to new ones.
constexpr std::size_t kCrowdedPeers = WS_UNRESERVED_PEERS;

Delay to_delay(const ws_delay& raw) { return {static_cast<Nanos>(raw.total_ns), raw.packets}; }

PeerCounters to_peer(const ws_peer& raw, const NetworkNamespaces& namespaces) {
  PeerCounters peer{
      .endpoint = to_endpoint(raw.endpoint, namespaces),
      .bytes_received = raw.bytes_received,
      .bytes_sent = raw.bytes_sent,
      .gaps = raw.gaps,
      .retransmits = raw.retransmits,
      .pauses = raw.pauses,
      .lulls = raw.lulls,
      .held_sending = to_delay(raw.held_sending),
      .held_receiving = to_delay(raw.held_receiving),
      .connect = Histogram::from_kernel(raw.connect),
      .round_trip = Histogram::from_kernel(raw.round_trip),
      .first_byte = Histogram::from_kernel(raw.first_byte),
      .lowest_rtt = raw.lowest_rtt_ns < kLongestRtt ? static_cast<Nanos>(raw.lowest_rtt_ns) : 0};
  std::ranges::copy(raw.waited_ns, peer.waited.begin());
  peer.long_replies = raw.long_replies;
  return peer;
}

bool is_waiting(const ws_connection& connection) {
  return connection.connecting != 0 ||
         (connection.awaiting_reply != 0 && connection.may_need_no_reply == 0) ||
         (connection.mid_reply != 0 && connection.pushed == 0);
}

}  // namespace

PeerReader::PeerReader(net_bpf& bpf, const NetworkNamespaces& namespaces)
    : bpf_(bpf), namespaces_(namespaces) {
  add_zeroed_entry(bpf.maps.peers, __u64{WS_OTHER_PEERS});
  bpf.bss->peer_count = 1;
}

Result<> PeerReader::read(RemoteCounters& into) {
  std::vector<ws_connection> waiting;
  std::set<PeerId> open_peers{WS_OTHER_PEERS};
  std::set<FlowKey> open_flows;
  __u32 kept_peers = 0;
  auto outcome = read_map<__u64, ws_connection>(
      bpf_.maps.connections, AfterReading::keep, [&](__u64, const ws_connection& connection) {
        if (!is_crowded_ || is_waiting(connection)) open_peers.insert(connection.peer);
        open_flows.insert({connection.owner, connection.peer});
        if (is_waiting(connection)) waiting.push_back(connection);
      });
  const Nanos now = monotonic_now();
  // An activity that differs in each tick keeps an entry from expiring.
  const auto always_new = static_cast<std::uint64_t>(now);

  outcome =
      outcome
          .and_then([&] {
            return prune_map<__u64, ws_peer>(bpf_.maps.peers, [&](PeerId id, const ws_peer& raw) {
              const __u64 waited =
                  std::accumulate(std::begin(raw.waited_ns), std::end(raw.waited_ns), 0ULL);
              if (idle_peers_.has_expired(id, open_peers.contains(id) ? always_new : waited, now))
                return false;
              if (id != WS_OTHER_PEERS || waited > 0) into.peers[id] = to_peer(raw, namespaces_);
              ++kept_peers;
              return true;
            });
          })
          .and_then([&] {
            return prune_map<ws_flow_key, __u64>(bpf_.maps.flows, [&](const ws_flow_key& raw,
                                                                      __u64 waited) {
              const FlowKey key{static_cast<Tid>(raw.owner), raw.peer};
              if (idle_flows_.has_expired(key, open_flows.contains(key) ? always_new : waited, now))
                return false;
              into.flows[key] = static_cast<Nanos>(waited);
              return true;
            });
          });
  if (outcome) bpf_.bss->peer_count = kept_peers;

  // Every open connection gets a flow, even with no wait. A reply that was cut short before
  // watching began does not look awaited, but its reader can still be tied to its only connection.
  for (const FlowKey& flow : open_flows) {
    if (flow.owner != 0) into.flows.try_emplace(flow, 0);
  }
  for (const ws_connection& connection : waiting) {
    // One that hung before we looked has had no traffic to give its peer an entry.
    const std::size_t places =
        connection.fetches != 0 ? std::size_t{WS_MAX_PEERS} : std::size_t{WS_UNRESERVED_PEERS};
    const bool has_room = into.peers.contains(connection.peer) || into.peers.size() < places;
    const PeerId id = has_room ? connection.peer : PeerId{WS_OTHER_PEERS};
    PeerCounters& peer = into.peers[id];
    if (id != WS_OTHER_PEERS) peer.endpoint = to_endpoint(connection.endpoint, namespaces_);
    peer.silence += Peak{now - static_cast<Nanos>(connection.heard_ns)};
    if (connection.owner == 0) continue;
    into.flows[{connection.owner, id}] +=
        std::max<Nanos>(now - static_cast<Nanos>(connection.since_ns), 0);
  }
  is_crowded_ = std::max<std::size_t>(into.peers.size(), kept_peers) >= kCrowdedPeers;
  return outcome;
}

Result<> PeerReader::forget_all() {
  idle_peers_.clear();
  idle_flows_.clear();
  bpf_.bss->peer_count = 1;  // the entry for all others
  auto outcome = clear_map<__u64, ws_connection>(bpf_.maps.connections)
                     .and_then([&] { return clear_map<ws_flow_key, __u64>(bpf_.maps.flows); })
                     .and_then([&] { return clear_map<__u64, ws_peer>(bpf_.maps.peers); });
  add_zeroed_entry(bpf_.maps.peers, __u64{WS_OTHER_PEERS});
  add_zeroed_entry(bpf_.maps.ports, __u32{});
  return outcome;
}

}  // namespace whystall
