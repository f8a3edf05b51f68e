#include "gnmi/exporter.h"

#include <csignal>

#include "base/descriptor.h"
#include "gnmi/credentials.h"
#include "gnmi/fleet.h"
#include "metrics/publish/reloads.h"

namespace whystall::gnmi {
namespace {

// How soon a signal, a failed subscription or the end of a switch's rest is noticed.
constexpr Nanos kTendEvery = 100 * kMillisecond;
// Publishing visits every reading, so it is done less often. A scrape lags by at most this much.
constexpr Nanos kPublishEvery = 500 * kMillisecond;

}  // namespace

Result<> run_exporter(Config config, const ReadConfig& read_again, MakeTransport make_transport) {
  const auto stops = Signals::hear({SIGINT, SIGTERM});
  if (!stops) return Failure(stops.error());
  allow_many_descriptors();  // a switch holds a socket, or one for each group
  const auto started = Publisher::start(config.publishing);
  if (!started) return Failure(started.error());
  Publisher& publisher = **started;
  const ListenAddress address = config.web.listen;
  const auto transport = make_transport();

  Fleet fleet(*transport);
  fleet.take_over(std::move(config.switches));
  CredentialRenewal renewal;
  Reloads<Config> reloads(publisher, read_again, [&](Config&& fresh) {
    return publisher.reconfigure(fresh.publishing).map([&] {
      if (fresh.web.listen != address) warn_of_restart("web.listen_address");
      renewal = {};  // what it is reading is older, and may be for other switches
      fleet.take_over(std::move(fresh.switches));
    });
  });
  for (Nanos publish_at = 0; !stops->take();) {
    reloads.tend();
    fleet.tend();
    renewal.tend(fleet);
    if (const Nanos now = monotonic_now(); now >= publish_at) {
      publisher.update(now, [&](SeriesStore& store) { fleet.publish(store, now); });
      publish_at = now + kPublishEvery;
    }
    transport->run_until(monotonic_now() + kTendEvery);
  }
  return {};
}

}  // namespace whystall::gnmi
