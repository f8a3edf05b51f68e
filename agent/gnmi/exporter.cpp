#include "gnmi/exporter.h"

#include <spdlog/spdlog.h>

#include <csignal>

#include "base/descriptor.h"
#include "gnmi/credentials.h"
#include "gnmi/fleet.h"
#include "metrics/publish/reloads.h"
#include "metrics/switch_metrics.h"

namespace whystall::gnmi {
namespace {

// How soon a signal, a failed subscription or the end of a switch's rest is noticed.
constexpr Nanos kTendEvery = 100 * kMillisecond;
// Publishing visits every reading, so it is done less often. A scrape lags by at most this much.
constexpr Nanos kPublishEvery = 500 * kMillisecond;

void warn_of_clear_text(const Config& config) {
  for (const SwitchConfig& one : config.switches) {
    if (one.clear_text && !one.password_file.empty())
      spdlog::warn("switch '{}' gets its password in clear text", one.name);
  }
}

}  // namespace

Result<> run_exporter(Config config, const ReadConfig& read_again, MakeTransport make_transport) {
  const auto stops = Signals::hear({SIGINT, SIGTERM});
  if (!stops) return Failure(stops.error());
  allow_many_descriptors();  // each switch holds a socket
  const auto started = Publisher::start(config.publishing);
  if (!started) return Failure(started.error());
  Publisher& publisher = **started;
  const ListenAddress address = config.web.listen;
  const auto transport = make_transport();

  std::optional<Fleet> fleet;
  CredentialRenewal renewal;
  Reloads<Config> reloads(publisher, read_again, [&](Config&& fresh) {
    return publisher.reconfigure(fresh.publishing).map([&] {
      if (fresh.web.listen != address) warn_of_restart("web.listen_address");
      renewal = {};  // what it is reading is older, and may be for other switches
      if (fresh.text == config.text) {
        for (std::size_t index = 0; index < config.switches.size(); ++index)
          config.switches[index].credentials = std::move(fresh.switches[index].credentials);
        return;
      }
      fleet.reset();
      config = std::move(fresh);
    });
  });
  for (Nanos publish_at = 0; !stops->take();) {
    reloads.tend();
    if (!fleet) {
      warn_of_clear_text(config);
      publisher.update(monotonic_now(), [](SeriesStore& store) {
        for (const Metric* of_switches : kSwitchMetrics.metrics()) {
          if (of_switches != &kSwitchMetrics.reconnects) store.clear(*of_switches);
        }
      });
      fleet.emplace(config, *transport);
    }
    fleet->tend();
    renewal.tend(config.switches, [&](std::size_t index) { return fleet->is_connected(index); });
    if (const Nanos now = monotonic_now(); now >= publish_at) {
      publisher.update(now, [&](SeriesStore& store) { fleet->publish(store, now); });
      publish_at = now + kPublishEvery;
    }
    transport->run_until(monotonic_now() + kTendEvery);
  }
  return {};
}

}  // namespace whystall::gnmi
