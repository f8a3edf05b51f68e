#include "collect/rdma/rdma_collector.h"

#include <cmath>
#include <numbers>

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include "base/text.h"

namespace whystall {
namespace {

// How long the start waits for a port's first reading, and when a new one counts as hanging.
constexpr Nanos kFirstReadingPatience = 500 * kMillisecond;
// Bounds the rate of the early ticks that trouble asks for.
constexpr Nanos kShortestTick = 300 * kMillisecond;
// A device shows in sysfs a little before its ports do. Later they change only if it is made anew.
constexpr Nanos kDeviceSettles = 3 * kSecond;
constexpr Nanos kBetweenListings = 30 * kSecond;

// Steps of the golden ratio lie evenly between 0 and 1, however many there are.
double phase_of(std::size_t number) {
  return std::fmod(static_cast<double>(number) * std::numbers::phi, 1);
}

void add_interface(const RdmaPortKey& key, const PortSampler::Reading& reading,
                   EthtoolSampler::Interfaces& interfaces) {
  const RdmaPort& port = reading.port;
  if (port.interface.empty() || reading.is_refused) return;
  interfaces[key] = {port.interface, reading.is_busy && port.link_layer != kInfiniBand};
}

}  // namespace

StartedCollector start_rdma(CollectorSetup& setup) {
  return std::make_unique<RdmaCollector>(setup.settings, setup.namespaces);
}

RdmaCollector::RdmaCollector(const Settings& settings, const NetworkNamespaces& namespaces)
    : tree_(settings.directories, settings.rdma.excluded),
      excludes_some_(!settings.rdma.excluded.empty()) {
  follow_ports();
  const Nanos deadline = monotonic_now() + kFirstReadingPatience;
  EthtoolSampler::Interfaces interfaces;
  for (const auto& [key, port] : ports_) {
    port.sampler.await_first_look(deadline);
    if (const auto reading = port.sampler.peek(monotonic_now()))
      add_interface(key, *reading, interfaces);
  }
  ethtool_.emplace(std::move(interfaces), namespaces, settings.rdma.ethtool_counters, budget_);
  ethtool_->await_first_pass(deadline);
}

// This is safe on the main thread: listing ports asks nothing of their firmware.
void RdmaCollector::follow_ports() {
  const Nanos now = monotonic_now();
  if (auto devices = tree_.devices(); devices != devices_) {
    devices_ = std::move(devices);
    devices_changed_at_ = now;
  }
  if (now > devices_changed_at_ + kDeviceSettles && now < listed_at_ + kBetweenListings) return;
  listed_at_ = now;
  const std::vector<RdmaPortKey> keys = tree_.ports();
  std::erase_if(ports_,
                [&](const auto& entry) { return !std::ranges::binary_search(keys, entry.first); });
  for (const RdmaPortKey& key : keys) {
    if (ports_.contains(key)) continue;
    PortReader reader(tree_, key, phase_of(ports_ever_++));
    ports_.emplace(key, Port{{std::move(reader), budget_, rota_}, PortSeries(key.name())});
  }
}

Collector::Status RdmaCollector::status() const {
  if (ports_.empty()) {
    return {.working = fail(ErrorKind::unsupported,
                            excludes_some_ ? "there is no RDMA device that is not excluded"
                                           : "there is no RDMA device",
                            "the collector starts by itself when one appears")};
  }
  if (has_read_a_port_) return {.complete = check_answers()};
  return {.working = check_answers()};
}

Result<> RdmaCollector::check_answers() const {
  if (silent_.empty()) return {};
  return fail(
      ErrorKind::failed,
      fmt::format("a read of the counters of {} has not returned", fmt::join(silent_, ", ")),
      "look in the kernel log (dmesg), and leave that device out with --rdma.exclude");
}

Nanos RdmaCollector::news_due() const {
  Nanos due = PortSampler::kNever;
  for (const auto& [key, port] : ports_) due = std::min(due, port.sampler.news_due());
  return std::max(due, collected_at_ + kShortestTick);
}

std::vector<std::function<RdmaPorts()>> RdmaCollector::peepholes() const {
  std::vector<std::function<RdmaPorts()>> all;
  all.reserve(ports_.size());
  for (const auto& [key, port] : ports_) all.push_back(port.sampler.peephole(key));
  return all;
}

Result<> RdmaCollector::collect(Frame& frame) {
  collected_at_ = frame.time;
  follow_ports();
  silent_.clear();
  EthtoolSampler::Interfaces interfaces;
  for (auto& [key, port] : ports_) {
    auto reading = port.sampler.take(frame.time);
    if (!reading) {
      if (frame.time > port.found_at + kFirstReadingPatience) silent_.push_back(key.name());
      continue;
    }
    if (reading->port.files_given_up && !std::exchange(port.was_given_up, true)) {
      spdlog::warn("counters of {} keep failing, and are no longer read; see dmesg",
                   printable(key.name()));
    }
    add_interface(key, *reading, interfaces);
    frame.rdma_samples[key] =
        port.series.add(reading->samples, reading->port.line_rate, frame.node.bursts);
    frame.node.rdma[key] = std::move(reading->port);
  }
  ethtool_->follow(std::move(interfaces));
  ethtool_->add_totals(frame.time, frame.node.rdma);
  has_read_a_port_ = !frame.node.rdma.empty();
  return {};
}

}  // namespace whystall
