#include "metrics/publish/otlp_push.h"

#include <spdlog/spdlog.h>

#include "base/text.h"

namespace whystall {

// The gauges end with the program, as they do when a scrape fails. Stores keep milliseconds, and
// refuse a second point for the same one.
OtlpPush::~OtlpPush() {
  thread_ = {};
  if (!plan_) return;
  const OtlpContext context{plan_->resource, starts_, unix_now() + kMillisecond};
  for (const std::string& request : otlp_requests({}, context, {}, gauges_.take_gone({})))
    sender_->add(request);
}

Result<> OtlpPush::configure(Result<std::optional<OtlpExport>> plan) {
  // Operators put OTEL_ variables into every container of a pod, and often for gRPC. So variables
  // that we cannot follow are only a warning, unless they would end an export that is running.
  if (!plan && !plan_) {
    spdlog::warn("not exporting by OTLP: {}; {}", printable(plan.error().what),
                 plan.error().remedy);
    plan = std::nullopt;
  }
  if (!plan) return Failure(plan.error());
  if (*plan == plan_) return {};
  auto sender = *plan ? OtlpSender::start(**plan) : nullptr;
  if (!sender) return Failure(sender.error());

  thread_ = {};
  plan_ = std::move(*plan);
  sender_ = std::move(*sender);
  if (!wants_fast_source()) set_fast_source({});
  if (!plan_) return {};
  spdlog::info("exporting by OTLP to {}", plan_->target.url.shown());
  thread_ =
      std::jthread([this, chosen = *plan_](const std::stop_token& stop) { run(chosen, stop); });
  return {};
}

void OtlpPush::set_fast_source(FastSource source) {
  fast_source_.with([&](FastSource& current) { current = std::move(source); });
}

void OtlpPush::run(const OtlpExport& plan, const std::stop_token& stop) {
  const Nanos beat =
      wants_fast_source() ? std::min(plan.fast_interval, plan.interval) : plan.interval;
  Nanos next = monotonic_now();
  Nanos next_whole = next + plan.interval;
  while (!stop.stop_requested()) {
    next = std::max(next + beat, monotonic_now());
    sleep_until(next, stop);
    const bool everything = next >= next_whole || stop.stop_requested();
    if (everything) next_whole = std::max(next_whole + plan.interval, next);
    push(plan, everything);
  }
}

// Series that the fast source has are left out of the full export, whose values from the last tick
// are older than those already sent.
void OtlpPush::push(const OtlpExport& plan, bool everything) {
  const SeriesStore fast =
      fast_source_.with([](FastSource& source) { return source ? source() : SeriesStore(); });
  const OtlpContext context{plan.resource, starts_, unix_now()};
  std::vector<std::string> requests = otlp_requests(fast, context);
  if (everything) {
    routes_.use(monotonic_now(), [&](SeriesStore& store) {
      sender_->fill_series(store);
      std::ranges::move(otlp_requests(store, context, fast, gauges_.take_gone(store)),
                        std::back_inserter(requests));
    });
    starts_.end_export(context.unix_time);
  }
  for (const std::string& request : requests) sender_->add(request);
}

}  // namespace whystall
