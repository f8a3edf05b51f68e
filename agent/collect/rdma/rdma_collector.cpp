#include "collect/rdma/rdma_collector.h"

#include <sys/socket.h>

#include <fmt/format.h>

#include "base/maps.h"
#include "host/ethtool.h"

namespace whystall {
namespace {

// How long the start waits for a device's first reading, and when a new one counts as hanging.
constexpr Nanos kFirstReadingPatience = 500 * kMillisecond;
// Counter files seldom appear later.
constexpr Nanos kRelistCountersAfter = 30 * kSecond;
// Bounds the rate of the early ticks that trouble asks for.
constexpr Nanos kShortestTick = 300 * kMillisecond;

class SlowReader {
 public:
  SlowReader(RdmaTree tree, std::string device)
      : tree_(std::move(tree)), device_(std::move(device)) {}

  RdmaPorts operator()() {
    RdmaPorts ports;
    for (const RdmaPortKey& key : tree_.ports_of(device_)) {
      RdmaPort& port = ports[key] = tree_.describe(key);
      Known& known = known_.try_emplace(key, Known{{tree_.directory_of(key), CounterPace::slow}})
                         .first->second;
      if (const Nanos now = monotonic_now(); now >= known.next_listing) {
        known.counters.find_files();
        known.next_listing = now + kRelistCountersAfter;
      }
      known.counters.read_events();
      known.counters.put_totals(port);

      // Not every driver counts its link's flaps.
      if (port.state.empty()) continue;
      const bool is_active = port.state.starts_with("ACTIVE");
      if (std::exchange(known.was_active, is_active) && !is_active) ++known.falls;
      port.events.named[std::string(kLeftActive)].total = known.falls;
    }
    std::erase_if(known_, [&](const auto& entry) { return !ports.contains(entry.first); });
    return ports;
  }

 private:
  struct Known {
    PortCounters counters;
    Nanos next_listing = 0;
    bool was_active = false;
    std::uint64_t falls = 0;
  };

  RdmaTree tree_;
  std::string device_;
  std::map<RdmaPortKey, Known> known_;
};

class EthtoolReader {
 public:
  EthtoolReader(RdmaTree tree, NetworkNamespaces namespaces, std::vector<std::string> also)
      : tree_(std::move(tree)), namespaces_(std::move(namespaces)), also_(std::move(also)) {}

  std::map<RdmaPortKey, Counts> operator()() {
    std::map<RdmaPortKey, Counts> counts;
    auto before = std::exchange(known_, {});
    std::vector<RdmaPortKey> ports;
    for (const std::string& device : tree_.devices())
      std::ranges::move(tree_.ports_of(device), std::back_inserter(ports));
    for (const RdmaPortKey& key : ports) {
      const std::string interface = tree_.interface_of(key);
      if (interface.empty()) continue;
      auto kept = before.extract(key);
      if (kept && kept.mapped().interface() == interface) known_.insert(std::move(kept));
      counts[key] = read(known_.try_emplace(key, interface, also_).first->second);
    }
    return counts;
  }

 private:
  // A sidecar has a network namespace of its own, and the cards are in the host's.
  Counts read(EthtoolCounters& counters) {
    if (!own_socket_) {
      own_socket_ = Descriptor(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
      if (namespaces_.open(kHostNetns).and_then(enter_namespace))
        host_socket_ = Descriptor(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    }
    const bool is_on_host = host_socket_ && counters.exists(host_socket_);
    return counters.read(is_on_host ? host_socket_ : own_socket_);
  }

  RdmaTree tree_;
  NetworkNamespaces namespaces_;
  std::vector<std::string> also_;
  Descriptor own_socket_;
  Descriptor host_socket_;
  std::map<RdmaPortKey, EthtoolCounters> known_;
};

}  // namespace

StartedCollector start_rdma(CollectorSetup& setup) {
  return std::make_unique<RdmaCollector>(setup.settings, setup.namespaces);
}

RdmaCollector::Device::Device(const RdmaTree& tree, const std::string& name)
    : slow(kSecond, SlowReader(tree, name)), fast(tree, name) {}

RdmaCollector::RdmaCollector(const Settings& settings, const NetworkNamespaces& namespaces)
    : tree_(settings.directories, settings.rdma.excluded),
      excludes_some_(!settings.rdma.excluded.empty()),
      ethtool_(kSecond, EthtoolReader(tree_, namespaces, settings.rdma.ethtool_counters)) {
  follow_devices();
  const Nanos deadline = monotonic_now() + kFirstReadingPatience;
  for (const auto& [name, device] : devices_) {
    device.slow.await_first_pass(deadline);
    device.fast.await_first_pass(deadline);
  }
  ethtool_.await_first_pass(deadline);
}

// This is safe on the main thread: listing devices asks nothing of their firmware.
void RdmaCollector::follow_devices() {
  const std::vector<std::string> names = tree_.devices();
  std::erase_if(devices_,
                [&](const auto& entry) { return std::ranges::count(names, entry.first) == 0; });
  for (const std::string& name : names) devices_.try_emplace(name, tree_, name);
}

Collector::Status RdmaCollector::status() const {
  if (devices_.empty()) {
    return {.working = fail(ErrorKind::unsupported,
                            excludes_some_ ? "there is no RDMA device that is not excluded"
                                           : "there is no RDMA device",
                            "the collector starts by itself when one appears")};
  }
  if (has_read_a_port_) return {.complete = check_answers()};
  return {.working = check_answers()};
}

Result<> RdmaCollector::check_answers() const {
  std::vector<std::string> silent;
  for (const auto& [name, device] : devices_) {
    if (collected_at_ > device.found_at + kFirstReadingPatience &&
        !device.slow.latest(collected_at_))
      silent.push_back(name);
  }
  if (silent.empty()) return {};
  return fail(ErrorKind::failed,
              fmt::format("a read of the counters of {} has not returned", fmt::join(silent, ", ")),
              "look in the kernel log (dmesg), and leave that device out with --rdma.exclude");
}

Nanos RdmaCollector::news_due() const {
  Nanos due = FastSampler::kNever;
  for (const auto& [name, device] : devices_) due = std::min(due, device.fast.news_due());
  return std::max(due, collected_at_ + kShortestTick);
}

std::vector<std::function<RdmaPorts()>> RdmaCollector::peepholes() const {
  std::vector<std::function<RdmaPorts()>> all;
  all.reserve(devices_.size());
  for (const auto& [name, device] : devices_) all.push_back(device.fast.peephole());
  return all;
}

Result<> RdmaCollector::collect(Frame& frame) {
  collected_at_ = frame.time;
  follow_devices();
  RdmaPorts& ports = frame.node.rdma;
  for (auto& [name, device] : devices_) {
    ports.merge(device.slow.latest(frame.time).value_or(RdmaPorts()));
    frame.rdma_samples.merge(device.fast.take(frame.time, ports));
  }
  if (auto ethtool = ethtool_.latest(frame.time)) {
    for (auto& [key, counts] : *ethtool) {
      if (RdmaPort* port = find_in(ports, key)) port->events.named.merge(counts.named);
    }
  }
  std::erase_if(series_, [&](const auto& entry) { return !ports.contains(entry.first); });
  for (auto& [key, port] : ports) {
    if (port.clock == 0) port.clock = frame.time;
    if (auto* samples = find_in(frame.rdma_samples, key)) {
      PortSeries& series = series_.try_emplace(key, key.name()).first->second;
      *samples = series.add(*samples, port.line_rate, frame.node.bursts);
    }
  }
  has_read_a_port_ = !ports.empty();
  return {};
}

}  // namespace whystall
