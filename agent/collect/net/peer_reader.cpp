#include "collect/net/peer_reader.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "base/maps.h"
#include "collect/bpf/maps.h"
#include "collect/net/endpoints.h"
#include "frame/arithmetic.h"
#include "frame/networks.h"

#include "whystall/series.h"  // for the skeleton

#include "net.skel.h"

namespace whystall {
namespace {

static_assert(kAwaitedKinds == WS_AWAIT_COUNT && static_cast<int>(Awaited::gap) == WS_AWAIT_GAP &&
              static_cast<int>(Awaited::pause) == WS_AWAIT_PAUSE);

// TCP reports hours until it has a sample.
constexpr __u64 kLongestRtt = 60 * kSecond;

// Counted from an entry's last use, or from when its last connection closed.
constexpr Nanos kIdleEntry = 10 * kSecond;

// A wait in progress says something about its peer once it is this long. It counts up to the time
// over which a peer is judged, so that one long poll cannot outweigh all the other requests.
constexpr Nanos kTellingSilence = 150 * kMillisecond;
constexpr Nanos kLongestUnfinished = 5 * kSecond;

// Connections with no wait can tie a thread to its server only while it has few.
constexpr std::size_t kMostIdleFlowsOfAThread = 8;

// A job that has used up its share frees one part in so many, to have room for what comes next.
constexpr std::size_t kPartFreed = 8;
constexpr std::size_t kPartOfStandoutsFreed = 4;

// Frees all but the `kept` worthiest, and returns how many that were.
template <typename Place, typename Free>
std::size_t keep_worthiest(std::vector<Place>& places, std::size_t kept, Free free) {
  if (places.size() <= kept) return 0;
  const auto first_freed = places.begin() + static_cast<std::ptrdiff_t>(kept);
  std::ranges::nth_element(places, first_freed, std::greater{}, &Place::worth);
  for (auto place = first_freed; place != places.end(); ++place) free(place->key);
  const std::size_t freed = places.size() - kept;
  places.resize(kept);
  return freed;
}

// A pool is named by the bits that all its addresses have had in common.
Endpoint endpoint_of(const ws_peer& raw, const NetworkNamespaces& namespaces) {
  Endpoint endpoint = to_endpoint(raw.endpoint, namespaces);
  if (raw.pool == WS_POOL_REST)
    return endpoint.is_loopback() ? Endpoint{.network = std::string(kAllOfLoopback)} : Endpoint{};
  int host_bits = 0;
  for (const __u32 word : raw.differing)
    host_bits = host_bits > 0 ? host_bits + 32 : static_cast<int>(std::bit_width(ntohl(word)));
  if (const auto address = IpAddress::parse(endpoint.address); address && host_bits > 0)
    endpoint.network = Network{*address, host_bits}.text();
  return endpoint;
}

Awaited awaited_by(const ws_connection& connection) {
  if (connection.connecting != 0) return Awaited::timeout;
  if (ws_is_recovering(&connection) != 0) return Awaited::gap;
  return connection.mid_reply != 0 ? Awaited::timeout : Awaited::first_byte;
}

Delay to_delay(const ws_delay& raw) { return {static_cast<Nanos>(raw.total_ns), raw.packets}; }

PeerCounters to_peer(const ws_peer& raw, const NetworkNamespaces& namespaces) {
  PeerCounters peer{
      .endpoint = endpoint_of(raw, namespaces),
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
  peer.client = raw.client;
  peer.segments = raw.segments;
  peer.repeats = raw.repeats;
  peer.overlapping = raw.overlapping;
  peer.unfinished.emplace();
  return peer;
}

}  // namespace

struct PeerReader::Tick {
  // An entry of a table, and how much would be lost with it.
  template <typename Key>
  struct Place {
    Key key;
    std::uint64_t worth = 0;
  };
  template <typename Key>
  using Places = std::map<NetClient, std::vector<Place<Key>>>;

  Nanos now = 0;
  std::vector<ws_connection> waiting;
  std::set<PeerId> open_peers;
  std::set<PeerId> awaited_peers;
  std::set<FlowKey> open_flows;
  std::set<NetClient> short_of_peers;  // some of their traffic has gone to the pool of the rest
  Places<__u64> connections;
  Places<ws_flow_key> flows;
  Places<PeerId> peers;
  Places<PeerId> standouts;
};

PeerReader::PeerReader(net_bpf& bpf, const NetworkNamespaces& namespaces, NetAccounts& accounts)
    : bpf_(bpf),
      namespaces_(namespaces),
      accounts_(accounts),
      connections_(bpf.maps.connections, bpf.bss->entries_added),
      flows_(bpf.maps.flows, bpf.bss->entries_added) {}

// A connection that has been answered is worth more than any that has not, such as a collective's.
// Among equals, the one that was last heard from is worth most.
Result<> PeerReader::read_connections(Tick& tick) {
  constexpr std::uint64_t kAnswered = 1ULL << 62;
  return connections_.read([&](__u64 socket, const ws_connection& one) {
    const bool waits = ws_is_waiting(&one) != 0;
    const bool is_of_use = one.closing == 0 && (one.bytes_received > 0 || waits);
    tick.connections[one.client].push_back({socket, one.heard_ns + (is_of_use ? kAnswered : 0)});
    if (one.closing != 0) return;
    tick.open_peers.insert(one.peer);
    if (one.owner != 0) tick.open_flows.insert({one.owner, one.peer});
    if (!waits) return;
    tick.waiting.push_back(one);
    tick.awaited_peers.insert(one.peer);
  });
}

void PeerReader::put_peer(PeerId id, const ws_peer& raw, RemoteCounters& into) const {
  PeerCounters& peer = into.peers[id] = value_in(freed_, id);
  fields::add(peer, to_peer(raw, namespaces_));
}

// Its last reading goes into the frame, so that no byte is lost with it.
void PeerReader::free_peer(PeerId id, RemoteCounters& into) {
  const auto raw = std::make_unique<ws_peer>();
  if (bpf_map_lookup_and_delete_elem(bpf_map__fd(bpf_.maps.peers), &id, raw.get()) == 0)
    put_peer(id, *raw, into);
  freed_[id] = into.peers.at(id);
  peer_uses_.erase(id);
}

// A peer is worth the time for which it was waited for in this tick, if it answered or still owes.
Result<> PeerReader::read_peers(Tick& tick, RemoteCounters& into) {
  std::vector<PeerId> idle;
  auto outcome = read_map<__u64, ws_peer>(
      bpf_.maps.peers, AfterReading::keep, [&](PeerId id, const ws_peer& raw) {
        if (raw.is_ready == 0) return;
        put_peer(id, raw, into);
        Use& use = peer_uses_.try_emplace(id, Use{.last = tick.now}).first->second;
        const std::uint64_t total =
            std::accumulate(std::begin(raw.waited_ns), std::end(raw.waited_ns), std::uint64_t{0});
        const std::uint64_t waited = total - std::exchange(use.waited, total);
        const bool answered = std::exchange(use.received, raw.bytes_received) != raw.bytes_received;
        if (waited > 0 || tick.open_peers.contains(id)) use.last = tick.now;
        if (tick.now - use.last > kIdleEntry) return idle.push_back(id);
        if (raw.pool == WS_POOL_REST && answered) tick.short_of_peers.insert(raw.client);
        const std::uint64_t worth =
            (answered ? waited : 0) + (tick.awaited_peers.contains(id) ? kSecond : 0);
        (raw.table == WS_TABLE_STANDOUTS ? tick.standouts : tick.peers)[raw.client].push_back(
            {id, worth});
      });
  std::erase_if(freed_, [&](const auto& entry) { return !into.peers.contains(entry.first); });
  for (const PeerId id : idle) free_peer(id, into);
  return outcome;
}

Result<> PeerReader::read_flows(Tick& tick, RemoteCounters& into) {
  return flows_.prune([&](const ws_flow_key& raw, __u64 total) {
    const FlowKey key{raw.owner, raw.peer};
    Use& use = flow_uses_.try_emplace(key, Use{.last = tick.now}).first->second;
    const std::uint64_t waited = total - std::exchange(use.waited, total);
    if (waited > 0 || tick.open_flows.contains(key)) use.last = tick.now;
    if (tick.now - use.last > kIdleEntry) {
      flow_uses_.erase(key);
      return false;
    }
    into.flows[key] = static_cast<Nanos>(total);
    tick.flows[raw.client].push_back({raw, waited});
    return true;
  });
}

void PeerReader::keep_to_shares(Tick& tick, RemoteCounters& into) {
  std::map<NetClient, TableSizes> used;
  const auto count = [&](const auto& places, ws_table table) {
    for (const auto& [client, held] : places) used[client].at(table) = held.size();
  };
  count(tick.connections, WS_TABLE_CONNECTIONS);
  count(tick.flows, WS_TABLE_FLOWS);
  count(tick.peers, WS_TABLE_PEERS);
  count(tick.standouts, WS_TABLE_STANDOUTS);
  accounts_.divide(used);

  const auto make_room = [&](NetClient client, auto& places, ws_table table, auto free) {
    const std::size_t allowed = accounts_.allowed(client, table);
    if (places.size() < allowed) return;
    accounts_.turn_away(client, keep_worthiest(places, allowed - allowed / kPartFreed, free));
    accounts_.set_used(client, table, places.size());
  };
  tick.connections.erase(0);  // the mounts' are few, and are not counted
  for (auto& [client, places] : tick.connections) {
    make_room(client, places, WS_TABLE_CONNECTIONS,
              [&](__u64 socket) { remove_entry(bpf_.maps.connections, socket); });
  }
  for (auto& [client, places] : tick.flows) {
    // A job that has just ended is still judged by its flows.
    const bool has_ended = accounts_.allowed(client, WS_TABLE_CONNECTIONS) == 0;
    make_room(client, places, WS_TABLE_FLOWS, [&](const ws_flow_key& raw) {
      remove_entry(bpf_.maps.flows, raw);
      flow_uses_.erase({raw.owner, raw.peer});
      if (!has_ended) into.flows.erase({raw.owner, raw.peer});  // it may come back from zero
    });
  }

  const auto free = [&](PeerId id) { free_peer(id, into); };
  for (auto& [client, places] : tick.standouts) {
    const std::size_t allowed = accounts_.allowed(client, WS_TABLE_STANDOUTS);
    keep_worthiest(places, allowed - (allowed + kPartOfStandoutsFreed - 1) / kPartOfStandoutsFreed,
                   free);
    accounts_.set_used(client, WS_TABLE_STANDOUTS, places.size());
  }
  for (auto& [client, places] : tick.peers) {
    const std::size_t allowed = accounts_.allowed(client, WS_TABLE_PEERS);
    // Where servers find no room, up to half of the places are taken from peers that are none.
    const auto servers = static_cast<std::size_t>(
        std::ranges::count_if(places, [](const auto& place) { return place.worth > 0; }));
    const std::size_t wanted =
        tick.short_of_peers.contains(client) ? std::max(servers, allowed / 2) : allowed;
    keep_worthiest(places, std::min(wanted, allowed), free);
    accounts_.set_used(client, WS_TABLE_PEERS, places.size());
  }
}

void PeerReader::add_unfinished(Tick& tick, RemoteCounters& into) const {
  std::ranges::sort(tick.waiting, {}, &ws_connection::heard_ns);
  std::map<NetClient, std::pair<std::size_t, std::size_t>> added;  // peers and flows
  for (const ws_connection& connection : tick.waiting) {
    auto& [peers, flows] = added[connection.client];
    const Nanos silence = tick.now - static_cast<Nanos>(connection.heard_ns);
    // With no packet, no hook has given its address an entry or taken it out of its pool.
    PeerId id = connection.peer;
    if (ws_stands_out(&connection, &accounts_.of(connection.client),
                      static_cast<__u64>(tick.now)) != 0 ||
        !into.peers.contains(id)) {
      const ws_table table = connection.client == 0 ? WS_TABLE_PEERS : WS_TABLE_STANDOUTS;
      if (!into.peers.contains(connection.own_peer) &&
          peers++ < accounts_.allowed(connection.client, table)) {
        put_peer(connection.own_peer,
                 {.endpoint = connection.endpoint, .client = connection.client}, into);
      }
      if (into.peers.contains(connection.own_peer)) id = connection.own_peer;
    }
    PeerCounters* peer = find_in(into.peers, id);
    if (!peer) continue;
    peer->silence += Peak{silence};
    const Nanos unfinished = std::max<Nanos>(tick.now - static_cast<Nanos>(connection.since_ns), 0);
    if (unfinished >= kTellingSilence && peer->unfinished) {
      peer->unfinished->at(static_cast<std::size_t>(awaited_by(connection))) +=
          std::min(unfinished, kLongestUnfinished);
    }
    const FlowKey flow{connection.owner, id};
    if (flow.owner != 0 && (into.flows.contains(flow) ||
                            flows++ < accounts_.allowed(connection.client, WS_TABLE_FLOWS))) {
      into.flows[flow] += unfinished;
    }
  }
}

Result<> PeerReader::read(RemoteCounters& into) {
  Tick tick;
  auto outcome = read_connections(tick);
  tick.now = monotonic_now();
  outcome = outcome.and_then([&] { return read_peers(tick, into); }).and_then([&] {
    return read_flows(tick, into);
  });
  if (!outcome) return outcome;
  keep_to_shares(tick, into);
  add_unfinished(tick, into);

  // An open connection gets a flow even with no wait. A reply that was cut short before watching
  // began does not look awaited, but its reader can still be tied to its only connection.
  std::map<Tid, std::size_t> idle_flows;
  for (const FlowKey& flow : tick.open_flows) {
    if (++idle_flows[flow.owner] <= kMostIdleFlowsOfAThread) into.flows.try_emplace(flow, 0);
  }
  into.crowded_out = accounts_.take_turned_away();
  return {};
}

Result<> PeerReader::forget_all() {
  peer_uses_.clear();
  flow_uses_.clear();
  freed_.clear();
  accounts_.divide({});
  auto outcome = clear_map<__u64, ws_connection>(bpf_.maps.connections)
                     .and_then([&] { return clear_map<ws_flow_key, __u64>(bpf_.maps.flows); })
                     .and_then([&] { return clear_map<__u64, ws_peer>(bpf_.maps.peers); });
  add_zeroed_entry(bpf_.maps.ports, __u32{});
  return outcome;
}

}  // namespace whystall
