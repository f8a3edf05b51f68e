#include "path/mesh/mesh_watch.h"

#include <spdlog/spdlog.h>

#include "base/text.h"
#include "path/probe/tracer.h"

namespace whystall {
namespace {

// The pause after a failure, and between looks at the list on a node that sends no probes.
constexpr Nanos kMeshRetry = 10 * kSecond;
// While probes are lost, routes are traced more often, so that a loss is not charged to a route
// that the flow has left.
constexpr Nanos kRetraceInTrouble = 15 * kSecond;
// Far above a round trip inside a cluster, and short because probing pauses meanwhile.
constexpr Nanos kHopPatience = 300 * kMillisecond;
// Bounds how long a reload or the agent's end waits for this thread.
constexpr Nanos kLookAtStopEvery = 100 * kMillisecond;
// Echoes sent to each neighbour to find its responder, spread over the flows so that one bad path
// cannot hide it.
constexpr std::size_t kHellos = 8;
// Bounds the memory of warnings that have been logged already.
constexpr std::size_t kMostWarnings = 100;
// Paths inside a cluster are short, so a trace gives up sooner than `whystall path` does.
constexpr int kMostSilentHops = 3;

TraceSettings mesh_probes(const Settings& settings) {
  TraceSettings probes = settings.tracing.trace;
  probes.port = static_cast<int>(settings.mesh.port);
  probes.first_flow = probes.port + 1;
  probes.flows = static_cast<int>(settings.mesh.flows);
  probes.timeout = kHopPatience;
  probes.max_unknown = kMostSilentHops;
  return probes;
}

void listen_for(Nanos duration, Pinger& pinger, const std::stop_token& stop) {
  const Nanos end = monotonic_now() + duration;
  while (!stop.stop_requested() && monotonic_now() < end)
    pinger.listen_until(std::min(end, monotonic_now() + kLookAtStopEvery));
}

}  // namespace

MeshWatch::MeshWatch(const Settings& settings)
    : mesh_(settings.mesh),
      probes_(mesh_probes(settings)),
      finder_(mesh_, probes_),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

MeshUpdate MeshWatch::take() {
  const std::scoped_lock lock(mutex_);
  MeshUpdate taken = update_;
  for (auto& [address, neighbour] : update_.neighbours)
    neighbour = {neighbour.up, neighbour.has_responder};
  if (responder_) {
    taken.answered = responder_->take_answered();
    taken.ignored = responder_->take_ignored();
  }
  return taken;
}

void MeshWatch::warn_once(const std::string& text) {
  if (warnings_.size() == kMostWarnings) warnings_.clear();
  if (warnings_.insert(text).second) spdlog::warn("mesh: {}", printable(text));
}

void MeshWatch::run(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    // A list that is being rewritten, or has a mistake, leaves the neighbours as they were.
    Result<> outcome = follow_list();
    if (!outcome) warn_once(outcome.error().what + "; " + outcome.error().remedy);
    if (mesh_.probes && !neighbours_.empty()) {
      outcome = find_responders(stop).and_then([&] {
        for (Neighbour& neighbour : neighbours_) trace(neighbour, stop);
        return probe(stop);
      });
      if (outcome) continue;
      warn_once(outcome.error().what + "; " + outcome.error().remedy);
    }
    {
      const std::scoped_lock lock(mutex_);
      update_.up = false;
      update_.neighbours.clear();
    }
    sleep_until(monotonic_now() + kMeshRetry, stop);
  }
}

Result<> MeshWatch::follow_list() {
  const auto members = finder_.find();
  if (!members) return Failure(members.error());
  for (const std::string& host : members->unknown)
    warn_once("the name " + host + " does not resolve");
  const std::vector<Neighbour> before = std::exchange(neighbours_, {});
  for (const IpAddress& address : members->neighbours) {
    const auto kept = std::ranges::find(before, address, &Neighbour::address);
    neighbours_.push_back(kept != before.end() ? *kept : Neighbour{address});
  }

  const std::scoped_lock lock(mutex_);
  update_.listed = members->listed;
  std::erase_if(update_.neighbours, [&](const auto& entry) {
    return std::ranges::count(members->neighbours, IpAddress::parse(entry.first)) == 0;
  });
  if (std::exchange(probes_.source, members->self.text()) != members->self.text())
    responder_.reset();
  if (mesh_.responder && !responder_) {
    auto started = EchoResponder::start(probes_);
    if (!started) return Failure(started.error());
    responder_ = std::move(*started);
  }
  if (responder_) responder_->allow_only(members->neighbours);
  return {};
}

Result<> MeshWatch::find_responders(const std::stop_token& stop) {
  auto pinger = Pinger::open(probes_);
  if (!pinger) return Failure(pinger.error());
  for (const Neighbour& neighbour : neighbours_) pinger->add_neighbour(neighbour.address, true);
  for (std::size_t turn = 0; turn < kHellos * neighbours_.size(); ++turn) {
    pinger->send(turn % neighbours_.size(), turn / neighbours_.size() % mesh_.flows);
    listen_for(kSecond / static_cast<Nanos>(mesh_.rate), *pinger, stop);
  }
  listen_for(kHopPatience, *pinger, stop);
  for (std::size_t i = 0; i < neighbours_.size(); ++i) {
    // A responder that comes or goes switches the probes between UDP and TCP, which hash to
    // different routes.
    if (neighbours_[i].routers.has_value() != pinger->routers_to(i).has_value())
      neighbours_[i].routes = {};
    neighbours_[i].routers = pinger->routers_to(i);
  }
  return {};
}

// Each hop is asked twice: where packets are sprayed, two routers answer for one flow.
void MeshWatch::trace(Neighbour& neighbour, const std::stop_token& stop) {
  if (neighbour.routers == 0) return;
  TraceSettings settings = probes_;
  settings.protocol = neighbour.routers ? Protocol::udp : Protocol::tcp;
  settings.max_ttl = std::min(settings.max_ttl, neighbour.routers.value_or(kHighestTtl));
  std::vector<ProbeOutcome> outcomes;
  const auto traced = Channel::open(settings, neighbour.address).and_then([&](Channel&& channel) {
    return Tracer(settings, std::move(channel))
        .run(
            {.rate = static_cast<double>(mesh_.rate), .rounds = 2},
            [&](const ProbeOutcome& outcome) { outcomes.push_back(outcome); },
            [&] { return !stop.stop_requested(); });
  });
  if (!traced) warn_once("no trace to " + neighbour.address.text() + ": " + traced.error().what);
  neighbour.routes.add_trace(outcomes);
}

Result<> MeshWatch::probe(const std::stop_token& stop) {
  auto pinger = Pinger::open(probes_);
  if (!pinger) return Failure(pinger.error());
  for (const Neighbour& neighbour : neighbours_)
    pinger->add_neighbour(neighbour.address, neighbour.routers.has_value());
  const Nanos start = monotonic_now();
  Nanos end = start + stretch_;
  stretch_ = std::min(2 * stretch_, mesh_.retrace);
  // One probe to each neighbour at a time, so that the CPU is woken less often.
  const Nanos beat = kSecond * std::ssize(neighbours_) / static_cast<Nanos>(mesh_.rate);
  for (std::size_t turn = 0; !stop.stop_requested() && monotonic_now() < end; ++turn) {
    for (std::size_t neighbour = 0; neighbour < neighbours_.size(); ++neighbour)
      pinger->send(neighbour, turn % mesh_.flows);
    listen_for(beat, *pinger, stop);
    if (publish(*pinger)) end = std::min(end, start + kRetraceInTrouble);
  }
  listen_for(ProbeLog::kPatience, *pinger, stop);
  publish(*pinger);
  return {};
}

// Returns whether there is trouble: a probe was lost, or a responder has gone silent.
bool MeshWatch::publish(Pinger& pinger) {
  bool has_trouble = false;
  const std::scoped_lock lock(mutex_);
  update_.up = true;
  for (std::size_t i = 0; i < neighbours_.size(); ++i) {
    const Neighbour& neighbour = neighbours_[i];
    ProbeLog& log = pinger.log_of(i);
    const std::vector<MeshOutcome> outcomes = log.settle(monotonic_now());
    if (!log.is_up().has_value()) continue;
    MeshNeighbourUpdate& update = update_.neighbours[neighbour.address.text()];
    update.up = *log.is_up();
    update.has_responder = neighbour.routers.has_value();
    has_trouble |= update.has_responder && !update.up;
    for (const MeshOutcome& outcome : outcomes) {
      const auto port = static_cast<FlowId>(probes_.first_flow + static_cast<int>(outcome.flow));
      MeshCounts& counts = update.paths[neighbour.routes.path_of(port)];
      ++counts.sent;
      if (outcome.loss) ++counts.lost[static_cast<std::size_t>(*outcome.loss)];
      has_trouble |= outcome.loss.has_value();
      update.round_trips += outcome.round_trip;
    }
  }
  return has_trouble;
}

}  // namespace whystall
