#include "metrics/publish/routes.h"

#include "host/own_usage.h"
#include "metrics/program_series.h"
#include "metrics/prometheus_text.h"

namespace whystall {
namespace {

// Thirty missed ticks. A failed health check gets the agent restarted, so a short hold-up must not
// cause one.
constexpr Nanos kStale = 30 * kSecond;
constexpr Nanos kPageLasts = 250 * kMillisecond;  // so that many scrapers cost no more than a few
constexpr unsigned kOk = 200;
constexpr unsigned kNotFound = 404;
constexpr unsigned kUnavailable = 503;

}  // namespace

Routes::Routes() {
  kProgramSeries.fill_start(unix_now(), store_);
  for (const char* reason : kRefusalNames) kProgramSeries.add_refusals(reason, 0, store_);
}

void Routes::update(Nanos now, const std::function<void(SeriesStore&)>& change) {
  const std::scoped_lock lock(mutex_);
  change(store_);
  updated_ = now;
  page_expires_ = 0;
}

void Routes::fill_own_series(Nanos now) {
  if (updated_) kProgramSeries.fill_age(now - *updated_, store_);
  const OwnUsage usage = read_own_usage();
  kProgramSeries.fill_usage(usage.cpu, usage.resident_bytes, usage.descriptors, store_);
}

void Routes::use(Nanos now, const std::function<void(SeriesStore&)>& user) {
  const std::scoped_lock lock(mutex_);
  fill_own_series(now);
  user(store_);
}

void Routes::count(Refusal refusal) {
  const std::scoped_lock lock(mutex_);
  kProgramSeries.add_refusals(kRefusalNames[static_cast<std::size_t>(refusal)], 1, store_);
}

Response Routes::respond(std::string_view path, Nanos now) {
  const std::scoped_lock lock(mutex_);
  if (path == "/metrics") {
    if (now >= page_expires_) {
      fill_own_series(now);
      page_ = {kOk, prometheus_text(store_, page_.body->size())};
      page_.content_type = kPrometheusContentType;
      page_expires_ = now + kPageLasts;
    }
    return page_;
  }
  if (path == "/healthz" || path == "/readyz") {
    if (updated_ && now - *updated_ > kStale) return {kUnavailable, "sampling has stopped\n"};
    if (!updated_ && path == "/readyz") return {kUnavailable, "starting\n"};
    return {kOk, "ok\n"};
  }
  return {path == "/" ? kOk : kNotFound, "whystall serves /metrics, /healthz and /readyz\n"};
}

}  // namespace whystall
