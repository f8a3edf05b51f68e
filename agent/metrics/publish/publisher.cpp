#include "metrics/publish/publisher.h"

#include <malloc.h>

#include <csignal>

#include <spdlog/spdlog.h>

#include "base/program/process.h"
#include "base/text.h"
#include "metrics/program_series.h"

namespace whystall {
namespace {

// Returns the memory of a past peak to the kernel. That walks the heap, so it is not done in every
// tick.
constexpr Nanos kTrimHeapEvery = 30 * kSecond;

}  // namespace

Result<std::unique_ptr<Publisher>> Publisher::start(const PublisherPlan& plan) {
  keep_heap_small();
  auto hangups = Signals::hear({SIGHUP});
  if (!hangups) return Failure(hangups.error());
  std::unique_ptr<Publisher> publisher(new Publisher(std::move(*hangups)));
  publisher->note_reload(true);
  Routes& routes = publisher->routes_;
  auto server = HttpServer::start(
      plan.web, plan.web_config,
      {[&routes](std::string_view path) { return routes.respond(path, monotonic_now()); },
       [&routes](Refusal refusal) { routes.count(refusal); }});
  if (!server) return Failure(server.error());
  publisher->server_ = std::move(*server);
  spdlog::info("serving /metrics on port {}", publisher->server_->port());
  return publisher->otlp_.configure(plan.otlp).map([&] { return std::move(publisher); });
}

void Publisher::update(Nanos now, const std::function<void(SeriesStore&)>& change) {
  routes_.update(now, change);
  supervisor_.note_progress(now);
  if (now < trim_due_) return;
  trim_due_ = now + kTrimHeapEvery;
  ::malloc_trim(0);
}

void Publisher::note_reload(bool succeeded) {
  routes_.use(monotonic_now(),
              [&](SeriesStore& store) { kProgramSeries.fill_reload(succeeded, store); });
}

void Publisher::tell_of_reload(const Result<>& outcome) {
  note_reload(outcome.has_value());
  const std::string text = outcome ? "the settings have been read again"
                                   : "the earlier settings still hold: " + outcome.error().what;
  supervisor_.note_status(text);
  if (outcome) return spdlog::info("{}", text);
  spdlog::error("{}; {}", printable(text), printable(outcome.error().remedy));
}

Result<> Publisher::reconfigure(const PublisherPlan& plan) {
  return server_->check_change(plan.web_config, plan.web.config_file)
      .and_then([&] { return otlp_.configure(plan.otlp); })
      .map([&] { server_->take_over(plan.web_config, plan.web.config_file); });
}

void warn_of_restart(const std::string& key) {
  spdlog::warn("{} has changed, which takes a restart", key);
}

}  // namespace whystall
