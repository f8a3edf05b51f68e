#include "metrics/publish/routes.h"

#include "base/version.h"
#include "host/own_usage.h"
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
  store_.at(metric::kBuildInfo, {std::string(kVersion)}).value = 1;
  store_.at(metric::kProcessStart, {}).value = to_seconds(unix_now());
  for (const char* reason : kRefusalNames) store_.at(metric::kHttpRefused, {reason});
}

void Routes::update(Nanos now, const std::function<void(SeriesStore&)>& change) {
  const std::scoped_lock lock(mutex_);
  change(store_);
  updated_ = now;
  page_expires_ = 0;
}

void Routes::record_own_state(Nanos now) {
  if (updated_)
    store_.at(metric::kSnapshotAge, {}).value = to_seconds(std::max<Nanos>(now - *updated_, 0));
  const OwnUsage usage = read_own_usage();
  store_.at(metric::kProcessCpu, {}).value = to_seconds(usage.cpu);
  store_.at(metric::kProcessMemory, {}).value = static_cast<double>(usage.resident_bytes);
  store_.at(metric::kProcessDescriptors, {}).value = static_cast<double>(usage.descriptors);
}

void Routes::use(Nanos now, const std::function<void(SeriesStore&)>& user) {
  const std::scoped_lock lock(mutex_);
  record_own_state(now);
  user(store_);
}

void Routes::count(Refusal refusal) {
  const std::scoped_lock lock(mutex_);
  ++store_.at(metric::kHttpRefused, {kRefusalNames[static_cast<std::size_t>(refusal)]}).value;
}

Response Routes::respond(std::string_view path, Nanos now) {
  const std::scoped_lock lock(mutex_);
  if (path == "/metrics") {
    if (now >= page_expires_) {
      record_own_state(now);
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
