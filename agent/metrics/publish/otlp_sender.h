#pragma once

#include <memory>

#include "base/background.h"
#include "config/otlp.h"
#include "metrics/series.h"

namespace whystall {

// Sends requests in order from a thread of its own, and retries as OTLP says. When the queue is
// full the oldest go: counters are cumulative, so a later request makes up for them.
class OtlpSender {
 public:
  static Result<std::unique_ptr<OtlpSender>> start(const OtlpExport& plan);
  OtlpSender(const OtlpSender&) = delete;
  // Gives what is queued a second to get out.
  ~OtlpSender();

  void add(const std::string& request);
  // Adds what has happened since the last call.
  void fill_series(SeriesStore& store);
  static const MetricSet& metrics();

 private:
  struct Line;
  explicit OtlpSender(std::shared_ptr<Line> line);

  std::shared_ptr<Line> line_;
  Detached<> thread_;  // it may hang in a name lookup
};

}  // namespace whystall
