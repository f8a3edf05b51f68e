#include "stall/accounting/socket_waits.h"

#include <functional>
#include <set>

#include "base/maps.h"

namespace whystall {
namespace {

// While its peers are silent, an event loop waits for them only if it sleeps this long. One that
// wakes sooner is running timers.
constexpr Nanos kLongSleep = 500 * kMillisecond;

bool was_heard(PeerId id, const RemoteCounters& tick) {
  const PeerCounters* peer = find_in(tick.peers, id);
  return peer && peer->was_heard();
}

bool sleeps_on_sockets(const Thread& thread, Span tick) {
  bool found = false;
  thread.timeline.visit(tick, [&](const Slice& slice, double) {
    found |= std::ranges::any_of(slice.waits, [](const Wait& wait) {
      return wait.kind == WaitKind::socket || wait.awaits_events();
    });
  });
  return found;
}

}  // namespace

std::map<PeerId, double> shares_of_peers(const std::map<PeerId, double>& waited,
                                         const RemoteCounters& tick) {
  std::map<PeerId, double> shares = waited;
  const auto keep_if_any = [&](auto wanted) {
    if (std::ranges::any_of(shares, wanted)) std::erase_if(shares, std::not_fn(wanted));
  };
  keep_if_any([&](const auto& entry) { return entry.second > 0; });
  std::set<std::uint16_t> answering_ports;
  for (const auto& [id, seconds] : shares) {
    if (was_heard(id, tick)) answering_ports.insert(tick.peers.at(id).endpoint.port);
  }
  keep_if_any([&](const auto& entry) {
    const PeerCounters* peer = find_in(tick.peers, entry.first);
    if (!peer || peer->was_heard()) return peer != nullptr;
    return answering_ports.contains(peer->endpoint.port) && peer->silence.value < kStuck;
  });
  const double total = total_of(shares);
  for (auto& [id, part] : shares) part = total > 0 ? part / total : ratio(1, shares.size());
  return shares;
}

double seconds_on(DeviceId filesystem, const NodeCounters& counters) {
  Nanos total = 0;
  for (const auto& [key, waits] : counters.file_waits)
    total += key.filesystem == filesystem ? waits.sum : 0;
  return to_seconds(total);
}

const SocketWaits::Awaited& SocketWaits::awaited_by(Tid tid) const {
  const auto [entry, added] = known_.try_emplace(tid);
  Awaited& awaited = entry->second;
  if (!added) return awaited;

  const Thread& thread = tasks_.threads.at(tid);
  const auto own = counters_.seconds_waited_by(tid);
  auto waited = own;
  if (total_of(waited) <= 0) {
    // A connection belongs to the last thread that read from it. If it hangs, that may still be
    // another thread of the process than the one that now waits.
    for (const Tid sibling : tasks_.processes.at(thread.latest.pid).threads) {
      for (const auto& [id, seconds] : counters_.seconds_waited_by(sibling)) {
        if (seconds > 0 && !was_heard(id, counters_)) waited[id] += seconds;
      }
    }
  }
  // One that was made before watching began is the main thread's until another uses it.
  const Thread* main = find_in(tasks_.threads, thread.latest.pid);
  if (main && main != &thread && !sleeps_on_sockets(*main, tick_)) {
    for (const auto& [id, seconds] : counters_.seconds_waited_by(thread.latest.pid))
      waited[id] = std::max(waited[id], value_in(own, id) + seconds);
  }
  awaited.shares = shares_of_peers(waited, counters_);

  double for_peers = 0;
  for (const auto& [id, part] : awaited.shares) {
    for_peers += waited.at(id);
    awaited.heard |= was_heard(id, counters_);
  }
  double in_events = 0;
  thread.timeline.visit(tick_, [&](const Slice& slice, double fraction) {
    for (const Wait& wait : slice.waits) {
      if (wait.awaits_events()) in_events += to_seconds(wait.slept) * fraction;
      if (wait.kind == WaitKind::socket) for_peers -= to_seconds(wait.slept) * fraction;
    }
  });
  awaited.share_of_events = share(for_peers, in_events);
  return awaited;
}

TimeByState SocketWaits::of_sleep(Tid tid, const Wait& wait, double seconds) const {
  if (seconds <= 0 || (wait.kind != WaitKind::socket && !wait.awaits_events())) return {};
  const Awaited& awaited = awaited_by(tid);
  if (wait.awaits_events()) {
    if (!awaited.heard && wait.longest < kLongSleep) return {};
    seconds *= awaited.share_of_events;
    if (seconds <= 0) return {};
  }
  // The waker says what a wait over loopback was for.
  if (awaited.shares.empty() && wait.who == 0) return {{{State::socket}, seconds}};
  TimeByState by_state;
  for (const auto& [id, part] : awaited.shares) {
    if ((wait.detail & kEventsSite) != 0 && value_in(tasks_.traffic, id).may_be_chatter()) continue;
    by_state[{.state = State::socket, .stuck = wait.longest >= kStuck, .peer = id}] =
        seconds * part;
  }
  return by_state;
}

}  // namespace whystall
