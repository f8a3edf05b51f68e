#pragma once

#include <thread>

#include "base/background.h"
#include "metrics/otlp.h"
#include "metrics/publish/otlp_sender.h"
#include "metrics/publish/routes.h"

namespace whystall {

// Exports what /metrics would show at each interval, and once more at the end.
class OtlpPush {
 public:
  using FastSource = std::function<SeriesStore()>;  // is called on another thread

  explicit OtlpPush(Routes& routes) : routes_(routes) {}
  OtlpPush(const OtlpPush&) = delete;
  ~OtlpPush();

  // Starts, changes or ends the export. A failure leaves it as it was.
  Result<> configure(Result<std::optional<OtlpExport>> plan);

  bool wants_fast_source() const { return plan_ && plan_->fast_interval > 0; }
  void set_fast_source(FastSource source);

 private:
  void run(const OtlpExport& plan, const std::stop_token& stop);
  void push(const OtlpExport& plan, bool everything);

  std::optional<OtlpExport> plan_;
  std::unique_ptr<OtlpSender> sender_;
  Routes& routes_;
  StartTimes starts_{unix_now()};
  GaugeRoll gauges_;
  Shared<FastSource> fast_source_;
  std::jthread thread_;
};

}  // namespace whystall
