#include "collect/probes/prober.h"

#include <poll.h>

#include "base/maps.h"
#include "collect/probes/handshake.h"
#include "path/probe/sockets.h"

namespace whystall {
namespace {

// For all peers together, which bounds the load that probes put on servers and firewalls.
constexpr Nanos kInterval = 125 * kMillisecond;
// Two ticks, so that probing ends by itself if the main loop stops.
constexpr Nanos kAimLasts = 2 * kSecond;
// A peer that is wanted again soon goes on from its totals.
constexpr Nanos kKeepCounters = 30 * kSecond;

}  // namespace

void Prober::aim(const std::map<PeerId, Endpoint>& peers) {
  const Nanos now = monotonic_now();
  std::map<PeerId, Target> targets;
  std::map<PeerId, std::string> obstacles;
  for (const auto& [id, endpoint] : peers) {
    wanted_at_[id] = now;
    if (!allowed_) {
      obstacles[id] = "probes are turned off (--no-probe)";
    } else if (const Target* known = find_in(targets_, id)) {  // only this thread changes them
      targets[id] = *known;
    } else if (auto netns = namespaces_.open(endpoint.netns)) {
      targets[id] = {endpoint, std::make_shared<Descriptor>(std::move(*netns))};
      obstacles[id] = {};
    } else {
      obstacles[id] = "no probe could be sent, since " + netns.error().what;
    }
  }
  {
    const std::lock_guard lock(mutex_);
    targets_ = std::move(targets);
    aimed_at_ = now;
    for (auto& [id, why] : obstacles) counters_[id].obstacle = std::move(why);
    std::erase_if(wanted_at_,
                  [&](const auto& entry) { return now - entry.second > kKeepCounters; });
    const auto is_unwanted = [&](const auto& entry) { return !wanted_at_.contains(entry.first); };
    std::erase_if(counters_, is_unwanted);
    std::erase_if(last_answers_, is_unwanted);
  }
  // The thread ends with the need, so that it keeps no namespace alive.
  if (targets_.empty()) {
    thread_ = {};
  } else if (!thread_.joinable()) {
    thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
  }
}

std::map<PeerId, ProbeCounters> Prober::read() {
  const std::lock_guard lock(mutex_);
  return counters_;
}

void Prober::run(const std::stop_token& stop) {
  // aim() joins this thread, so this is the longest that it holds up the main loop.
  constexpr Nanos kStopsWithin = 25 * kMillisecond;
  std::vector<Pending> pending;
  while (!stop.stop_requested()) {
    if (monotonic_now() >= next_send_) {
      send_next(pending);
      next_send_ = monotonic_now() + kInterval;
    }
    await_answers(pending, std::min(next_send_, monotonic_now() + kStopsWithin));
  }
}

void Prober::send_next(std::vector<Pending>& pending) {
  const std::lock_guard lock(mutex_);
  if (targets_.empty() || monotonic_now() - aimed_at_ > kAimLasts) return;
  auto next = targets_.upper_bound(last_probed_);
  if (next == targets_.end()) next = targets_.begin();
  last_probed_ = next->first;
  const Target& target = next->second;
  auto socket = enter_namespace(*target.netns).and_then([&] { return send_syn(target.endpoint); });
  if (!socket) {
    counters_[last_probed_].obstacle = socket.error().what;
    return;
  }
  ++counters_[last_probed_].sent;
  pending.push_back({last_probed_, monotonic_now() + kSynPatience, std::move(*socket)});
}

void Prober::note_answer(PeerId peer, Nanos round_trip) {
  // Jitter is measured from the fastest of these: three seconds' worth, if there is one peer.
  constexpr std::size_t kRemembered = 24;
  std::deque<Nanos>& last = last_answers_[peer];
  last.push_back(round_trip);
  if (last.size() > kRemembered) last.pop_front();
  counters_[peer].obstacle.clear();
  counters_[peer].answers.observe(round_trip);
  counters_[peer].jitter.observe(round_trip - std::ranges::min(last));
}

void Prober::await_answers(std::vector<Pending>& pending, Nanos until) {
  std::vector<pollfd> sockets;
  sockets.reserve(pending.size());
  for (const Pending& probe : pending) sockets.push_back({probe.socket.get(), POLLOUT, 0});
  poll_until(sockets, until);

  const std::lock_guard lock(mutex_);
  std::vector<Pending> unanswered;
  for (std::size_t i = 0; i < pending.size(); ++i) {
    if (sockets[i].revents == 0) {
      if (monotonic_now() < pending[i].deadline) unanswered.push_back(std::move(pending[i]));
    } else if (const auto round_trip = round_trip_of(pending[i].socket)) {
      note_answer(pending[i].peer, *round_trip);
    } else {
      counters_[pending[i].peer].obstacle = round_trip.error().what;
    }
  }
  pending = std::move(unanswered);
}

}  // namespace whystall
