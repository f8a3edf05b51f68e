#include "service/routes.h"

#include "base/version.h"
#include "export/prometheus_text.h"

namespace whystall {
namespace {

constexpr Nanos kStale = 30 * kSecond;
constexpr unsigned kNotFound = 404;
constexpr unsigned kUnavailable = 503;

}  // namespace

Routes::Routes() { store_.at(metric::kBuildInfo, {std::string(kVersion)}).value = 1; }

void Routes::update(Nanos now, const std::function<void(SeriesStore&)>& change) {
  const std::scoped_lock lock(mutex_);
  change(store_);
  updated_ = now;
}

Response Routes::respond(std::string_view path, Nanos now) {
  const std::scoped_lock lock(mutex_);
  if (path == "/metrics") {
    if (updated_) {
      store_.at(metric::kSnapshotAge, {}).value = to_seconds(std::max<Nanos>(now - *updated_, 0));
    }
    return {.body = prometheus_text(store_), .content_type = std::string(kPrometheusContentType)};
  }
  if (path == "/healthz" || path == "/readyz") {
    if (updated_ && now - *updated_ > kStale) return {kUnavailable, "sampling has stopped\n"};
    if (!updated_ && path == "/readyz") return {kUnavailable, "starting\n"};
    return {.body = "ok\n"};
  }
  return {path == "/" ? 200 : kNotFound, "whystall serves /metrics, /healthz and /readyz\n"};
}

}  // namespace whystall
